#include "governor/ledger/store.h"

#include <cmath>

namespace flyball::governor {
namespace {

constexpr std::int64_t kPrunedAtOnce = 5000;

Status store_job(Database& database, const JobRecord& job) {
  return database.run(
      "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {job.id, job.name, job.owner, job.uid ? Database::Value(*job.uid) : Database::Value(), job.command,
       job.cgroup, job.container, job.partition, job.account, job.start.count(), job.end.count()});
}

Result<std::int64_t> store_gpu(Database& database, const GpuRecord& gpu) {
  std::int64_t id = 0;
  FLY_TRY(database.run(
      "INSERT INTO gpus (uuid, number, model, host) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (uuid) DO UPDATE "
      "SET number = ?2, host = ?4",
      {gpu.uuid, std::int64_t{gpu.index}, gpu.model, gpu.host}));
  // Version 1 named no host, and some of its GPUs may have been taken out since.
  FLY_TRY(database.run("UPDATE gpus SET host = ? WHERE host = ''", {gpu.host}));
  FLY_TRY(database.run("SELECT id FROM gpus WHERE uuid = ?", {gpu.uuid},
                       [&](sqlite3_stmt* row) { id = sqlite3_column_int64(row, 0); }));
  return id;
}

Status store_usage(Database& database, const UsageRecord& usage, std::int64_t gpu) {
  static const std::string sql = [] {
    std::string text = "REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?";
    for (std::size_t i = 0; i < kAmountFields.size() + 3 * kForecastPercents.size(); ++i) text += ", ?";
    return text + ")";
  }();
  std::vector<Database::Value> values = {usage.id,
                                         usage.job != 0 ? Database::Value(usage.job) : Database::Value(),
                                         usage.name,
                                         usage.owner,
                                         gpu,
                                         usage.start.count(),
                                         usage.end.count(),
                                         usage.budget};
  for (const AmountField& field : kAmountFields) values.emplace_back(usage.amounts.*field.member);
  // SQLite stores a whole number in fewer bytes.
  for (const Range& possible : usage.possible_by_budget)
    values.insert(values.end(),
                  {std::round(possible.low), std::round(possible.best), std::round(possible.high)});
  FLY_TRY(database.run(sql, values));
  for (const TimeByDecision& decision : usage.decisions) {
    FLY_TRY(database.run(
        "REPLACE INTO decisions VALUES (?, ?, ?, ?, nullif(?, 0))",
        {usage.id, decision.reason, decision.seconds, decision.mhz_seconds, decision.lowest_ceiling_mhz}));
  }
  return {};
}

}  // namespace

Status store(Database& database, const LedgerChanges& changes) {
  return database.atomically("BEGIN IMMEDIATE", [&]() -> Status {
    for (const auto& [id, job] : changes.jobs) FLY_TRY(store_job(database, job));
    std::map<std::string, std::int64_t> gpus;
    const auto id_of = [&](const GpuRecord& gpu) -> Result<std::int64_t> {
      std::int64_t& id = gpus[gpu.uuid];
      if (id == 0) {
        FLY_ASSIGN(id, store_gpu(database, gpu));
      }
      return id;
    };
    for (const auto& [id, usage] : changes.usage) {
      FLY_ASSIGN(const std::int64_t gpu, id_of(usage.gpu));
      FLY_TRY(store_usage(database, usage, gpu));
    }
    for (const auto& [id, outcome] : changes.outcomes) {
      FLY_ASSIGN(const std::int64_t gpu, id_of(outcome.gpu));
      FLY_TRY(database.run("REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?)",
                           {id, gpu, outcome.end.count(), outcome.seconds, outcome.forecast_joules,
                            outcome.saved_joules, outcome.saved_margin}));
    }
    return {};
  });
}

Result<bool> prune(Database& database, Seconds now, Seconds retention) {
  // A wall clock that has jumped far ahead would make everything look old. It is believed only once records
  // lead up to it, which leaves a day to put it right.
  const Seconds day = std::min(Seconds{86400}, retention / 2);
  bool believable = false;
  FLY_TRY(database.run("SELECT 1 FROM usage WHERE id BETWEEN ? AND ? LIMIT 1",
                       {record_id(now - 8 * day), record_id(now - day)},
                       [&](sqlite3_stmt*) { believable = true; }));
  if (!believable) return false;
  const RecordId old = record_id(now - retention - kUsageSlice);
  RecordId until = old;
  FLY_TRY(database.run("SELECT id FROM usage WHERE id < ? ORDER BY id LIMIT 1 OFFSET ?", {old, kPrunedAtOnce},
                       [&](sqlite3_stmt* row) { until = sqlite3_column_int64(row, 0); }));
  const auto drop = [&]() -> Status {
    FLY_TRY(database.run("DELETE FROM decisions WHERE usage < ?", {until}));
    FLY_TRY(database.run("DELETE FROM usage WHERE id < ?", {until}));
    // A running job's end is written only once an hour.
    for (const char* table : {"jobs", "outcomes"}) {
      FLY_TRY(database.run(fmt::format("DELETE FROM {} WHERE id < ?1 AND (ended + ?2) * 1e6 < ?1", table),
                           {until, kUsageSlice.count()}));
    }
    return {};
  };
  FLY_TRY(database.atomically("BEGIN IMMEDIATE", drop));
  return until != old;
}

}  // namespace flyball::governor
