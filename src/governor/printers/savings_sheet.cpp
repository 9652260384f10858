#include "governor/printers/savings_sheet.h"

#include <fmt/ranges.h>

#include <cmath>

#include "common/base/text.h"
#include "governor/control/status.h"

namespace flyball::governor {
namespace {

constexpr std::size_t kMostGpusNamed = 8;

/// Enough for three significant digits.
int decimals_for(double value, int least) {
  const int wanted = value == 0 ? 0 : 2 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  return std::clamp(wanted, least, 6);
}

std::string with_margin(const Range& range, int least_decimals = 0) {
  return fmt::format("{0:.{2}f} ±{1:.{2}f}", range.best, range.high - range.best,
                     decimals_for(range.best, least_decimals));
}

std::string with_ends(const Range& range, int least_decimals = 0) {
  if (range.high == 0) return "0";
  return fmt::format("{0:.{3}f} ({1:.{3}f} to {2:.{3}f})", range.best, range.low, range.high,
                     decimals_for(range.best, least_decimals));
}

std::string kwh(double joules) { return figure(joules / kJoulesInKwh); }

Grid figures_of(const SavingsView& view) {
  const Savings& savings = view.savings;
  const Grouping by = savings.query.by;
  const bool governed = was_governed(savings.total.amounts);
  const bool watched = has_forecast(savings.total.amounts);
  const bool priced = view.rates.price.has_value();
  const double cost = view.rates.cost();
  using Row = const SavingsRow&;
  const auto is_total = [&](Row row) { return &row == &savings.total; };
  Grid grid(savings.rows.size() + 2);
  const auto column = [&](bool shown, const char* heading, const std::function<std::string(Row)>& cell_of) {
    if (!shown) return;
    grid.front().emplace_back(heading);
    for (std::size_t i = 0; i < savings.rows.size(); ++i) grid[i + 1].push_back(cell_of(savings.rows[i]));
    grid.back().push_back(cell_of(savings.total));
  };
  column(true, grouping_id(by), &SavingsRow::key);
  column(by == Grouping::kJob && !savings.query.caller, "owner", &SavingsRow::detail);
  column(by == Grouping::kJob && savings.query.caller, "ended",
         [&](Row row) { return is_total(row) ? "" : format_time(row.last); });
  column(by == Grouping::kGpu, "model", &SavingsRow::detail);
  column(savings.hosts > 1 && (by == Grouping::kJob || by == Grouping::kGpu), "host",
         [&](Row row) { return is_total(row) ? "" : row.host; });
  column(true, ">GPU time", [](Row row) { return format_duration(Seconds{row.amounts.seconds}); });
  column(true, ">kWh used (measured)",
         [](Row row) { return kwh(row.amounts.joules) + (row.amounts.shared_joules > 0 ? "*" : ""); });
  column(priced, ">cost (measured)", [&](Row row) { return figure(row.amounts.joules * cost, 2); });
  column(governed, ">kWh saved (estimated)",
         [](Row row) { return with_margin(row.amounts.saved() * (1 / kJoulesInKwh)); });
  column(governed && priced, ">cost saved (estimated)",
         [&](Row row) { return with_margin(row.amounts.saved() * cost, 2); });
  column(governed, ">slowdown (estimated)", [](Row row) { return slowdown_text(row.amounts); });
  column(governed && by == Grouping::kJob, ">budget", [&](Row row) {
    return is_total(row) ? "" : row.budget > 0 ? fmt::format("{:g}%", 100 * row.budget) : "-";
  });
  column((governed || savings.query.caller) && by == Grouping::kJob, ">seconds lost (estimated)",
         [&](Row row) { return is_total(row) ? "" : with_margin(row.lost_seconds()); });
  column(watched, ">kWh could save (estimated)",
         [](Row row) { return with_ends(row.amounts.possible() * (1 / kJoulesInKwh)); });
  column(watched && priced, ">cost could save (estimated)",
         [&](Row row) { return with_ends(row.amounts.possible() * cost, 2); });
  return grid;
}

Grid in_money(const SavingsView& view) {
  const EnergyRates& rates = view.rates;
  if (!(rates.pue || rates.co2 || (rates.price && view.projects()))) return {};
  struct Unit {
    double scale;
    int least_decimals;
  };
  std::vector<Unit> units = {{rates.site_kwh(), 0}};
  Grid grid = {{"period", "figure", rates.pue ? ">kWh at the site" : ">kWh"}};
  const auto add_unit = [&](const char* heading, Unit unit) {
    grid.front().emplace_back(heading);
    units.push_back(unit);
  };
  if (rates.price) add_unit(">cost", {rates.cost(), 2});
  if (rates.co2) add_unit(">kg of CO2", {rates.co2_kg(), 0});
  const auto add_period = [&](const std::string& period, const Amounts& sum, const char* used) {
    Cells& first = grid.emplace_back(Cells{period, used});
    for (const Unit& unit : units) first.push_back(figure(sum.joules * unit.scale, unit.least_decimals));
    const auto add_estimate = [&](const char* name, const Range& joules) {
      Cells& cells = grid.emplace_back(Cells{"", name});
      for (const Unit& unit : units) cells.push_back(with_ends(joules * unit.scale, unit.least_decimals));
    };
    if (was_governed(sum)) add_estimate("saved (estimated)", sum.saved());
    if (has_forecast(sum)) add_estimate("could save (estimated)", sum.possible());
  };
  add_period(view.projects() ? format_duration(view.savings.period) : "in all", view.savings.total.amounts,
             "used (measured)");
  if (!view.projects()) return grid;
  add_period("a month", view.projected(kMeanMonth), "used (projected)");
  add_period("a year", view.projected(kMeanYear), "used (projected)");
  return grid;
}

/// The ledger stores a decision by its stable name.
std::string meaning_of(const std::string& decision) {
  for (int reason = 0; reason < kReasonCount; ++reason) {
    if (decision == reason_id(static_cast<Reason>(reason))) return reason_text(static_cast<Reason>(reason));
  }
  return decision == "watching" ? "only watched, with no clock changed" : "";
}

void add_decisions(const Savings& savings, Sheet& sheet) {
  if (savings.decisions.empty()) return;
  sheet.about_decisions =
      fmt::format("It ran on {}, {}.",
                  savings.gpus.size() <= kMostGpusNamed ? fmt::format("{}", fmt::join(savings.gpus, ", "))
                                                        : counted(savings.gpus.size(), "GPU"),
                  savings.total.budget > 0 ? fmt::format("with a budget of {:g}%", 100 * savings.total.budget)
                                           : "with no budget to spend");
  sheet.decisions = {{"decision", ">GPU time", ">mean MHz", ">lowest ceiling", "meaning"}};
  for (const TimeByDecision& decision : savings.decisions) {
    if (decision.seconds <= 0) continue;
    sheet.decisions.push_back(
        {decision.reason, format_duration(Seconds{decision.seconds}),
         decision.mhz_seconds > 0 ? fmt::format("{:.0f}", decision.mhz_seconds / decision.seconds) : "-",
         decision.lowest_ceiling_mhz > 0 ? fmt::format("{:.0f}", decision.lowest_ceiling_mhz) : "none",
         meaning_of(decision.reason)});
  }
}

Cells summary_of(const Savings& savings) {
  const Amounts& total = savings.total.amounts;
  const Range saved = total.saved();
  Cells lines = {fmt::format("Measured: {} kWh used.", kwh(total.joules))};
  lines.push_back(was_governed(total)
                      ? fmt::format("Estimated: {} to {} kWh saved, most likely {}, or {:.1f}%.",
                                    kwh(saved.low), kwh(saved.high), kwh(saved.best),
                                    100 * saved.best / (total.joules + saved.best))
                      : "No job was slowed, and nothing was saved.");
  if (was_governed(total) && savings.query.by == Grouping::kJob && savings.rows.size() == 1 &&
      savings.rows_left_out == 0) {
    const SavingsRow& job = savings.rows.front();
    lines.push_back(fmt::format("Estimated: the job lost {} seconds of its {}.",
                                with_ends(job.lost_seconds()), format_duration(job.last - job.first)));
  }
  const double watched = total.watched_joules - savings.unforecast_joules;
  if (has_forecast(total) && watched > 0) {
    const Range share = total.possible() * (100 / watched);
    lines.push_back(fmt::format(
        "Estimated: of {} kWh that were only watched, governing{} could have saved {:.1f}% ({:.1f}% to "
        "{:.1f}%).",
        kwh(watched),
        savings.query.budget ? fmt::format(" with a budget of {:g}%", 100 * *savings.query.budget) : "",
        share.best, share.low, share.high));
  } else if (watched > 1e-6 * total.watched_joules && !was_governed(total) && savings.query.budget != 0.0) {
    lines.emplace_back(
        "There is no forecast: the jobs that were watched are exempt, or have not worked for long enough.");
  }
  if (savings.unforecast_joules > 0) {
    lines.push_back(fmt::format(
        "The forecast leaves out {} kWh that flyball 0.1.0 watched, since it stored none for another budget.",
        kwh(savings.unforecast_joules)));
  }
  return lines;
}

std::string about_forecast(const Savings& savings) {
  Cells evidence;
  if (savings.narrowed_by_jobs > 0) evidence.push_back(counted(savings.narrowed_by_jobs, "governed job"));
  if (savings.narrowed_by_curves > 0)
    evidence.push_back(counted(savings.narrowed_by_curves, "measured curve"));
  return fmt::format(
      "What could be saved is a forecast from the jobs' counters and power{}. Exempt jobs add nothing to it.",
      evidence.empty() ? "" : fmt::format(", narrowed by {}", fmt::join(evidence, " and ")));
}

Cells notes_of(const SavingsView& view) {
  const Savings& savings = view.savings;
  const Amounts& total = savings.total.amounts;
  const EnergyRates& rates = view.rates;
  Cells notes;
  for (const auto& [by, patterns] : savings.query.filters) {
    if (by != Grouping::kJob)
      notes.push_back(
          fmt::format("This covers only the {} {}.", grouping_id(by), fmt::join(patterns, " or ")));
  }
  if (!savings.damaged.empty())
    notes.push_back(fmt::format("The figures leave out what cannot be read of {}.",
                                counted(savings.damaged.size(), "damaged ledger")));
  if (savings.rows_left_out > 0)
    notes.push_back(fmt::format("The total includes {}. --limit shows more.",
                                counted(savings.rows_left_out, "smaller row")));
  if (was_governed(total))
    notes.emplace_back("± is a 95% interval. Savings are against the same work at the unlocked clock.");
  if (has_forecast(total)) notes.push_back(about_forecast(savings));
  if (total.shared_joules > 0)
    notes.emplace_back("* includes equal shares of GPUs that several jobs used at once.");
  const std::string basis = rates.pue ? fmt::format("for the GPU boards times a PUE of {:g}", *rates.pue)
                                      : "for the GPU boards alone";
  if (rates.price) notes.push_back(fmt::format("Costs are at {:g} a kWh, {}.", *rates.price, basis));
  if (rates.co2) notes.push_back(fmt::format("CO2 is at {:g} g a kWh, {}.", *rates.co2, basis));
  if (rates.pue && !rates.price && !rates.co2)
    notes.push_back(fmt::format("The site's energy is {}.", basis));
  if (rates.any() && view.projects())
    notes.push_back(fmt::format("The projections are from {}, and take the work to go on as it did then.",
                                format_duration(savings.period)));
  return notes;
}

}  // namespace

std::string figure(double value, int least_decimals) {
  return fmt::format("{:.{}f}", value, decimals_for(value, least_decimals));
}

std::string slowdown_text(const Amounts& sum) {
  const Range slowdown = sum.slowdown() * 100;
  return fmt::format("{:.1f}% ±{:.1f}", slowdown.best, slowdown.high - slowdown.best);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Sheet sheet_of(const SavingsView& view) {
  const Savings& savings = view.savings;
  const std::string& host = savings.total.host;
  Sheet sheet{fmt::format("{}GPU energy{} on {}",
                          !savings.simulated ? ""
                          : savings.real     ? "PARTLY SIMULATED "
                                             : "SIMULATED ",
                          savings.query.caller ? " of your jobs" : "",
                          host == kSeveralHosts ? counted(savings.hosts, "host") : host)};
  if (savings.hosts == 0) {
    sheet.summary = {
        savings.query.caller ? "The ledger has no job of yours for that time."
        : savings.query.filters.empty()
            ? "The ledger has nothing for that time."
            : "The ledger has nothing for that time that fits those filters. List what it has with --by."};
    return sheet;
  }
  sheet.period = fmt::format("{} to {}", format_time(savings.total.first), format_time(savings.total.last));
  sheet.summary = summary_of(savings);
  sheet.figures = figures_of(view);
  sheet.in_money = in_money(view);
  sheet.notes = notes_of(view);
  add_decisions(savings, sheet);
  return sheet;
}

}  // namespace flyball::governor
