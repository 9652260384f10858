// tests/postgres/ compares whole conditions with a real server.
#include "scan/heap/ranges.h"

#include <gtest/gtest.h>

#include <random>

namespace flyball::scan::heap {
namespace {

struct Drawn {
  Range range;
  double inside;
};

Drawn draw(std::mt19937& random) {
  constexpr double kScales[] = {0, 1e-200, 1e-9, 1, 1, 1, 2, 40, 1e200};
  constexpr double kWidths[] = {0, 0, 1e-12, 0.3, 3};
  std::uniform_real_distribution<double> share(0, 1);
  const double scale = kScales[random() % std::size(kScales)];
  const double low = random() % 4 == 0 ? scale : scale * (2 * share(random) - 1);
  const double width = scale * kWidths[random() % std::size(kWidths)];
  return {{low, low + width}, low + width * share(random)};
}

/// PostgreSQL raises an error for NaN and infinities from finite operands.
void expect_bounded(const Value& bound, double exact, int& judged) {
  if ((bound.state & kError) != 0) return;
  ASSERT_TRUE(is_finite(exact));
  if (bound.state != kKnown) return;
  ASSERT_LE(bound.range().low, exact);
  ASSERT_GE(bound.range().high, exact);
  ++judged;
}

}  // namespace

TEST(Ranges, HoldTheResultOfAnyOperandsWithinThem) {
  std::mt19937 random(1);
  int judged = 0;
  for (int trial = 0; trial < 20'000 && !HasFailure(); ++trial) {
    const auto [a, x] = draw(random);
    const auto [b, y] = draw(random);
    for (const auto& [op, exact] : {std::pair{Op::kAdd, x + y},
                                    {Op::kSubtract, x - y},
                                    {Op::kMultiply, x * y},
                                    {Op::kDivide, x / y},
                                    {Op::kPower, pow(x, y)},
                                    {Op::kAtan2, atan2(x, y)}}) {
      const Value bound = range_arithmetic(op, a, b);
      expect_bounded(bound, exact, judged);
      const bool underflows = op >= Op::kMultiply && op <= Op::kPower && exact == 0 && x != 0 && y != 0;
      EXPECT_TRUE(!underflows || (bound.state & kError) != 0) << x << " " << y;
    }
    for (int number = static_cast<int>(Maths::kFloor); number <= static_cast<int>(Maths::kTanh); ++number)
      expect_bounded(range_maths(static_cast<Maths>(number), a), compute(static_cast<Maths>(number), x),
                     judged);
    expect_bounded(range_maths(Maths::kAbs, a), fabs(x), judged);
    expect_bounded(range_to_float(a), static_cast<float>(x), judged);
  }
  EXPECT_GT(judged, 300'000);
}

}  // namespace flyball::scan::heap
