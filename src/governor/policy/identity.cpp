#include "governor/policy/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "common/base/text.h"

namespace flyball::governor {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::string_view kHex = "0123456789abcdef";

bool made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

/// "ID", "docker-ID.scope", "cri-containerd-ID.scope", "crio-ID.scope" or "libpod-ID.scope".
std::string container_in(std::string_view part) {
  part = without_suffix(part, ".scope");
  part.remove_prefix(part.rfind('-') + 1);
  return std::string(part.size() == 64 && made_of(part, kHex) ? part : "");
}

/// "podUID", or under systemd "kubepods-burstable-podUID.slice", with underscores for dashes.
std::string pod_in(std::string_view part) {
  part = without_suffix(part, ".slice");
  if (part.find("kubepods-") != std::string_view::npos) part.remove_prefix(part.rfind('-') + 1);
  if (!part.starts_with("pod")) return "";
  std::string uid(part.substr(3));
  std::ranges::replace(uid, '_', '-');
  return (uid.size() == 36 || uid.size() == 32) && made_of(uid, "0123456789abcdef-") ? uid : "";
}

/// "job_ID", or in newer releases the job's unique identifier, such as "sEKNKTV3WPV500".
std::string slurm_job_in(std::string_view part) {
  if (part.starts_with("job_") && made_of(part.substr(4), kDecimalDigits)) return std::string(part.substr(4));
  const bool unique =
      part.size() == 14 && part[0] == 's' && made_of(part.substr(1), "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return std::string(unique ? part : "");
}

Placement place_of(std::string_view path) {
  Placement place{std::string(path)};
  std::string parts(path);
  std::ranges::replace(parts, ':', '/');  // containerd joins a slice, a prefix and an ID with colons
  bool in_slurm = false;
  bool in_users = false;
  for (const std::string_view part : split(parts, '/')) {
    in_users = in_users || part == "user.slice" || part.starts_with("user@");
    if (!in_users && !place.scheduled()) {
      if (in_slurm) place.slurm_job = slurm_job_in(part);
      place.pod_uid = pod_in(part);
    }
    in_slurm =
        in_slurm || part == "slurm" || part.starts_with("slurm_") || part.ends_with("slurmstepd.scope");
    if (place.container.empty()) place.container = container_in(part);
  }
  return place;
}

}  // namespace

Placement parse_placement(std::string_view text) {
  Placement best;
  int best_rank = -1;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t path = line.find(":/");
    if (path == std::string_view::npos) continue;
    Placement place = place_of(line.substr(path + 1));
    // With version 1, Slurm uses only some of the controllers, and systemd another.
    const bool systemds = line.starts_with("0::") || line.substr(0, path).ends_with("name=systemd");
    const int rank = !place.slurm_job.empty() ? 4
                     : place.scheduled()      ? 3
                     : place.cgroup == "/"    ? 0
                                              : 1 + static_cast<int>(systemds);
    if (rank > best_rank) best = std::move(place);
    best_rank = std::max(best_rank, rank);
  }
  return best;
}

std::string Identity::job() const {
  return !uid                       ? fmt::format("process {}", pid)
         : !place.slurm_job.empty() ? "slurm " + place.slurm_job
         : !place.pod_uid.empty()   ? "pod " + place.pod_uid
         : !place.container.empty() ? fmt::format("{} container {}", *uid, place.container)
                                    : fmt::format("{} {}", *uid, place.cgroup);
}

}  // namespace flyball::governor
