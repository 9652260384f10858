#include <algorithm>
#include <map>

#include "common/base/csv.h"
#include "common/base/files.h"
#include "common/base/parse.h"
#include "common/base/text.h"
#include "governor/sim/workload.h"

namespace flyball::governor {
namespace {

/// One row's cells, by the header's names.
class WorkloadRow {
 public:
  WorkloadRow(const Csv& csv, const CsvRow& row) : csv_(csv), row_(row) {}

  std::string text(std::string_view column) const {
    const auto at = static_cast<std::size_t>(std::ranges::find(csv_.header, column) - csv_.header.begin());
    return at < std::min(csv_.header.size(), row_.cells.size()) ? row_.cells[at] : "";
  }

  Result<double> number(std::string_view column, double least, double most,
                        std::optional<double> otherwise = {}) const {
    std::string cell = text(column);
    if (cell.empty() && otherwise) return *otherwise;
    // Spreadsheets that separate cells by semicolons write decimal commas.
    if (csv_.separator == ';') std::ranges::replace(cell, ',', '.');
    const bool percent = cell.ends_with('%');
    if (percent) cell.pop_back();
    auto value = to_number(cell);
    if (value && percent) *value /= 100;
    if (value && *value >= least && *value <= most) return *value;
    return fail("line {}: {} is '{}'. Give a plain number from {:g} to {:g}.", row_.line, column,
                shorten(printable(text(column)), 40), least, most);
  }

 private:
  const Csv& csv_;
  const CsvRow& row_;
};

Status normalise(Workload& workload) {
  auto& curve = workload.curve;
  std::ranges::sort(curve, {}, &Workload::Point::clock);
  if (const auto twice = std::ranges::adjacent_find(curve, {}, &Workload::Point::clock);
      twice != curve.end()) {
    return fail("'{}' has two rows for {:g} MHz. Keep one.", printable(workload.name), twice->clock.value);
  }
  if (curve.size() < 2)
    return fail("'{}' has one row. A curve needs two clocks or more.", printable(workload.name));
  const double top = curve.back().speed;
  for (Workload::Point& point : curve) {
    point.speed /= top;
    // Far outside what a clock can do, as when a thousands separator was read as a decimal point.
    if (point.speed > 2 || point.speed < 0.1 * (point.clock / curve.back().clock)) {
      return fail(
          "'{}' has a speed of {:g} at {:g} MHz and {:g} at {:g} MHz, which no clock explains. Give work a "
          "second, with no thousands separator.",
          printable(workload.name), point.speed * top, point.clock.value, top, curve.back().clock.value);
    }
  }
  return {};
}

}  // namespace

Result<std::vector<Workload>> parse_workloads(std::string_view text) {
  constexpr std::size_t kMostJobs = 1024;
  FLY_ASSIGN(const Csv csv, parse_csv(text, {"app", "mhz", "speed", "watts"}));
  std::vector<Workload> workloads;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const CsvRow& row : csv.rows) {
    const WorkloadRow cells(csv, row);
    const auto [place, added] = places.try_emplace({cells.text("gpu"), cells.text("app")}, workloads.size());
    if (added) workloads.push_back({.name = cells.text("app"), .model = cells.text("gpu")});
    if (workloads.size() > kMostJobs) return fail("it has more than {} jobs. Split it.", kMostJobs);
    Workload& workload = workloads[place->second];
    if (workload.name.empty()) return fail("line {}: app is empty. Name the job on every row.", row.line);
    Workload::Point& point = workload.curve.emplace_back();
    FLY_ASSIGN(point.clock.value, cells.number("mhz", 50, 10000));
    FLY_ASSIGN(point.speed, cells.number("speed", 1e-6, 1e12));
    FLY_ASSIGN(point.power.value, cells.number("watts", 1, 5000));
    FLY_ASSIGN(workload.dram, cells.number("dram", 0, 1, workload.dram));
    FLY_ASSIGN(workload.busy, cells.number("busy", 0.02, 1, workload.busy));
  }
  if (workloads.empty()) return fail("it has a header but no rows. Add a row for each job and clock.");
  for (Workload& workload : workloads) FLY_TRY(normalise(workload));
  return workloads;
}

Result<std::vector<Workload>> load_workloads(const std::string& path) {
  FLY_ASSIGN(const std::string text, read_file(path, 16'000'000));
  auto workloads = parse_workloads(text);
  if (!workloads) return fail("{}: {}", printable(path), workloads.error().message);
  return workloads;
}

}  // namespace flyball::governor
