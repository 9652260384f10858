#include "governor/control/account.h"

#include <algorithm>
#include <cmath>

namespace flyball::governor {

using namespace tuning;

double Account::Charge::credit(double budget, double deviations) const {
  const double worst = lost.upper(deviations);
  return budget * (time - worst) - worst;
}

Estimate Account::Balance::slowdown() const {
  const double needed = charge.time - lost.mean;
  if (needed <= 0) return {};
  return {lost.mean / needed, kInterval95 * lost.deviation * charge.time / (needed * needed)};
}

Estimate Account::Balance::saved() const {
  const double unlocked = joules + saved_joules.mean;
  if (unlocked <= 0) return {};
  const double deviation = std::hypot(saved_joules.deviation, kSavingModelError * saved_joules.mean);
  return {saved_joules.mean / unlocked, kInterval95 * deviation * joules / (unlocked * unlocked)};
}

void Account::Balance::add(const Balance& more, bool independent) {
  const auto add_to = [&](Gaussian& sum, const Gaussian& term) {
    sum = {sum.mean + term.mean,
           independent ? std::hypot(sum.deviation, term.deviation) : sum.deviation + term.deviation};
  };
  charge.time += more.charge.time;
  first_token.time += more.first_token.time;
  joules += more.joules;
  add_to(charge.lost, more.charge.lost);
  add_to(first_token.lost, more.first_token.lost);
  add_to(lost, more.lost);
  add_to(saved_joules, more.saved_joules);
}

void Account::add(std::vector<Part>& parts, const Part& more) {
  const auto found = std::ranges::find(parts, more.model, &Part::model);
  found != parts.end() ? found->usage.add(more.usage) : parts.push_back(more);
}

void Account::add(const std::shared_ptr<const ResponseModel>& model, const Usage& usage,
                  const Balance& fixed) {
  if (slices_.empty() || slices_.back().seconds >= kSlice.count()) slices_.emplace_back();
  Slice& slice = slices_.back();
  if (model) add(slice.parts, {model, usage});
  slice.fixed.add(fixed, false);
  slice.seconds += usage.wall.time();
  if (slices_.size() > kOpenSlices) {
    final_.add(total(0, 1), false);
    slices_.pop_front();
  }
}

Account::Balance Account::whole() const {
  Balance sum = total(0, slices_.size());
  sum.add(final_, false);
  return sum;
}

Account::Balance Account::window() const {
  const auto slices = static_cast<std::size_t>((kBudgetWindow - kSlowestRepay) / kSlice);
  return total(slices_.size() - std::min(slices_.size(), slices), slices_.size());
}

// Errors add up within one model, and in quadrature between models.
Account::Balance Account::total(std::size_t from, std::size_t to) const {
  Balance sum;
  std::vector<Part> parts;
  for (std::size_t i = from; i < to; ++i) {
    sum.add(slices_[i].fixed, false);
    for (const Part& part : slices_[i].parts) add(parts, part);
  }
  for (const auto& [model, usage] : parts) {
    const Loss loss = model->loss(usage);
    sum.add({.charge = {model->protected_time(usage), loss.charged},
             .lost = loss.likely,
             .saved_joules = model->saved(usage)},
            true);
  }
  return sum;
}

}  // namespace flyball::governor
