#include "tracer/stacks/stack_sampler.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <set>
#include <utility>

#include "common/base/clock.h"
#include "common/base/cores.h"
#include "common/base/files.h"
#include "common/base/parse.h"
#include "common/base/process.h"
#include "common/base/text.h"

namespace flyball::tracer {
namespace {

constexpr std::size_t kMostProcesses = 256;
constexpr Nanos kShortestInterval = 1'990'000;  // not round, so that it keeps step with no timer of the job's
constexpr Nanos kLongestUsualInterval = 50'000'000;
constexpr Nanos kLongestInterval = 5'000'000'000;
constexpr Nanos kShortestLook = 100'000'000;

// The shares of the job's cores that sampling and the search for processes may take. A job that keeps every
// core busy loses no more than these.
constexpr double kSamplingShare = 0.007;
constexpr double kLookingShare = 0.002;

/// How long it takes to earn so much CPU time. However many cores there are, most of one stays free.
Nanos time_to_afford(Nanos cost, double share, unsigned cores) {
  return static_cast<Nanos>(static_cast<double>(cost) / (share * std::clamp(cores, 1U, 32U)));
}

Nanos own_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

/// Where Linux lists each thread's children, that is much quicker than asking every process for its parent.
std::vector<std::uint32_t> family_of(std::uint32_t pid) {
  if (!file_exists("/proc/thread-self/children")) return process_family(pid);
  std::vector<std::uint32_t> family{pid};
  for (std::size_t i = 0; i < std::min(family.size(), kMostProcesses); ++i) {
    const std::string folder = fmt::format("/proc/{}/task", family[i]);
    const auto tasks = list_folder(folder);
    for (const std::string& task : tasks ? *tasks : std::vector<std::string>{}) {
      const auto children = read_file(fmt::format("{}/{}/children", folder, task), 1 << 20);
      if (!children) continue;
      for (const std::string_view child : split(*children, ' ')) {
        if (const auto number = to_number(child)) family.push_back(static_cast<std::uint32_t>(*number));
      }
    }
  }
  return family;
}

/// `to` has had nothing else added, so the ids come out the same.
void move_samples(HostStacks& from, HostStacks& to) {
  for (NameId id = to.names().size(); id < from.names().size(); ++id) to.add_name(from.names()[id]);
  for (FrameId id = to.frames().size(); id < from.frames().size(); ++id) to.add(from.frames()[id]);
  to.samples.insert(to.samples.end(), from.samples.begin(), from.samples.end());
  from.samples.clear();
}

/// The mean time between samples. `round_cost` is the CPU time that sampling every thread once takes, and
/// `elapsed` how long the job has been sampled.
Nanos sampling_interval(Nanos round_cost, unsigned cores, Nanos elapsed) {
  // A long run needs fewer samples a second, and its recording must not fill with them.
  constexpr Nanos kEnoughSamples = 30'000;
  return std::clamp(time_to_afford(round_cost, kSamplingShare, cores),
                    std::clamp(elapsed / kEnoughSamples, kShortestInterval, kLongestUsualInterval),
                    kLongestInterval);
}

}  // namespace

struct StackSampler::Worker {
  explicit Worker(std::uint32_t pid) : pid_(pid) {}

  void work(const std::stop_token& stopped);
  void look(Nanos interval);
  void publish();

  // The thread's own.
  std::uint32_t pid_;
  std::map<std::uint32_t, SampledProcess> processes_;
  HostStacks sampled_;
  std::set<std::string> problems_told_;

  std::mutex mutex_;
  HostStacks published_;
  std::vector<std::string> notes_;
};

StackSampler::StackSampler(std::uint32_t pid) : worker_(std::make_shared<Worker>(pid)) {
  std::packaged_task<void(std::stop_token)> work(
      [worker = worker_](const std::stop_token& stopped) { worker->work(stopped); });
  ended_ = work.get_future();
  try {
    thread_ = std::jthread(std::move(work));
  } catch (const std::system_error& error) {
    worker_->notes_.push_back(
        fmt::format("the host's stacks are not sampled: {}. Raise ulimit -u.", error.what()));
  }
}

void StackSampler::stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  ended_.wait_for(std::chrono::seconds(2)) == std::future_status::ready ? thread_.join() : thread_.detach();
}

std::vector<std::string> StackSampler::take(HostStacks& stacks) {
  stacks.samples.clear();
  const std::lock_guard lock(worker_->mutex_);
  move_samples(worker_->published_, stacks);
  return std::exchange(worker_->notes_, {});
}

void StackSampler::Worker::publish() {
  const std::lock_guard lock(mutex_);
  move_samples(sampled_, published_);
}

void StackSampler::Worker::look(Nanos interval) {
  std::vector<std::uint32_t> family = family_of(pid_);
  family.resize(std::min(family.size(), kMostProcesses));
  std::erase_if(processes_, [&](const auto& entry) {
    return std::ranges::count(family, entry.first) == 0 || !entry.second.is_current();
  });
  for (const std::uint32_t pid : family) {
    const std::string problem = processes_.try_emplace(pid, pid).first->second.look(interval);
    if (problem.empty() || !problems_told_.insert(problem).second) continue;
    const std::lock_guard lock(mutex_);
    notes_.push_back(fmt::format("process {} gets no source lines: {}", pid, problem));
  }
}

void StackSampler::Worker::work(const std::stop_token& stopped) {
  pthread_setname_np(pthread_self(), "flyball-stacks");
  const unsigned cores = usable_cores().value_or(1);
  const Nanos started = steady_nanos();
  std::minstd_rand random(started);
  std::mutex never_shared;
  std::condition_variable_any alarm;
  Nanos look_due = 0;
  Nanos round_cost = 0;
  Nanos counted = own_cpu_time();
  const auto uncounted = [&] {
    const Nanos before = std::exchange(counted, own_cpu_time());
    return counted - before;
  };
  while (!stopped.stop_requested()) {
    const Nanos began = steady_nanos();
    const Nanos interval = sampling_interval(round_cost, cores, began - started);
    for (auto& [pid, process] : processes_) process.sample(interval, sampled_);
    publish();
    // The first sight of a library costs far more than any later one, and says little about them.
    round_cost += (std::min(uncounted(), 4 * round_cost + 100'000) - round_cost) / 16;
    if (began >= look_due) {
      look(interval);
      // A young job changes fast, as shells and launchers start what does the work.
      const Nanos affordable = std::min(time_to_afford(uncounted(), kLookingShare, cores), began - started);
      look_due = steady_nanos() + std::max(kShortestLook, affordable);
    }

    // At random, so that a loop of the same period is not always seen at one place.
    const Nanos wait = std::uniform_int_distribution(interval / 2, interval * 3 / 2)(random);
    std::unique_lock lock(never_shared);
    alarm.wait_for(lock, stopped, std::chrono::nanoseconds(began + wait - steady_nanos()),
                   [] { return false; });
  }
}

}  // namespace flyball::tracer
