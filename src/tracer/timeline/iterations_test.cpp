#include "tracer/timeline/iterations.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <random>

#include "tracer/timeline/spans.h"

namespace flyball::tracer {
namespace {

using Ops = std::vector<Op>;

Op kernel(NameId name, std::uint32_t stream = 7) { return {.name = name, .stream = stream}; }
Op read_back() { return {.stream = 7, .kind = OpKind::kCopy, .direction = Direction::kDeviceToHost}; }

void append(Ops& step, int times, const Ops& block) {
  for (int i = 0; i < times; ++i) step.insert(step.end(), block.begin(), block.end());
}

constexpr Nanos kOp = 10'000;

/// Ops one after another. Each may start up to `wobble` places late, and may be lost.
Ops play(const Ops& program, unsigned seed = 1, Nanos wobble = 0, double loss = 0) {
  std::mt19937 random(seed);
  Ops ops;
  Nanos now = 0;
  for (Op op : program) {
    op.start = (now += kOp) + static_cast<Nanos>(random() % (wobble * kOp + 100));
    op.end = op.start + kOp / 2;
    if (!std::bernoulli_distribution(loss)(random)) ops.push_back(op);
  }
  std::ranges::stable_sort(ops, {}, &Op::start);
  return ops;
}

void expect_period(std::span<const Op> ops, std::size_t period) {
  const auto found = find_iterations(ops);
  ASSERT_TRUE(found);
  EXPECT_NEAR(found->per_second() * static_cast<double>(period * kOp) * 1e-9, 1, 0.01) << found->ops_each;
}

/// Windows cut at random, with and without lost records.
void expect_found(const Ops& step, int times, Nanos wobble = 0) {
  Ops program;
  append(program, times, step);
  for (unsigned seed = 1; seed <= 8; ++seed) {
    SCOPED_TRACE(seed);
    const Ops ops = play(program, seed, wobble, seed % 2 == 0 ? 0.0005 : 0);
    const std::size_t cut = std::mt19937(seed)() % step.size();
    expect_period(std::span(ops).subspan(cut, ops.size() - cut - cut / 2), step.size());
  }
}

Ops transformer(bool training) {
  Ops step{kernel(1), kernel(2), kernel(3)};
  append(step, 12, {kernel(4), kernel(5), kernel(6), kernel(5), kernel(3), kernel(4), kernel(5), kernel(7)});
  append(step, 1, {kernel(4), kernel(8)});
  if (training) {
    append(step, 12, {kernel(9), kernel(10), kernel(5), kernel(9), kernel(11), kernel(3)});
    append(step, 30, {kernel(12)});
  }
  step.push_back(read_back());
  return step;
}

TEST(Iterations, OneKernelEach) { expect_found({kernel(1)}, 600); }
TEST(Iterations, ReductionAndReadBack) { expect_found({kernel(1), kernel(2), read_back()}, 600); }
TEST(Iterations, NoOpComesOnlyOnce) { expect_found({kernel(1), kernel(1), kernel(2), kernel(2)}, 300); }
TEST(Iterations, TransformerInference) { expect_found(transformer(false), 40); }
TEST(Iterations, FewTrainingSteps) { expect_found(transformer(true), 7); }

TEST(Iterations, IdenticalLayersAreNotIterations) {
  Ops step;
  append(step, 48, {kernel(1), kernel(2)});
  step.push_back(read_back());
  expect_found(step, 60);
  step.push_back(read_back());
  expect_found(step, 60);
}

TEST(Iterations, StreamsChangePlaces) {
  Ops distinct;
  Ops alike;
  for (std::uint32_t i = 0; i < 12; ++i) distinct.push_back(kernel(i, i % 4));
  for (std::uint32_t i = 0; i < 4; ++i) alike.push_back(kernel(1, i));
  expect_found(distinct, 300, 4);
  expect_found(alike, 600, 3);
}

TEST(Iterations, OneNameInTwoShapes) {
  Ops step{kernel(1), kernel(1), kernel(1)};
  step[1].grid = {9, 1, 1};
  expect_found(step, 300);
}

TEST(Iterations, ShapesAndKernelsThatVaryAtRandom) {
  for (unsigned seed = 1; seed <= 10; ++seed) {
    std::mt19937 random(seed);
    Ops program;
    for (int i = 0; i < 200; ++i) {
      Ops step{kernel(1), kernel(2), kernel(10 + random() % 60), kernel(2), kernel(3)};
      step[0].grid[0] = random() % 50;
      append(program, 1, step);
    }
    expect_period(play(program), 5);
  }
}

TEST(Iterations, LeavesOutWarmUpAndEvaluation) {
  const Ops step = transformer(true);
  Ops program;
  append(program, 150, {kernel(20), kernel(21)});
  append(program, 10, step);
  append(program, 100, {kernel(22), kernel(5)});
  append(program, 10, step);
  const auto found = find_iterations(play(program));
  ASSERT_TRUE(found);
  EXPECT_EQ(found->ops_each, step.size());
  EXPECT_EQ(found->spans.size(), 18);
}

TEST(Iterations, SlowFirstStepIsWarmUp) {
  Ops ops = play(Ops(100, kernel(1)));
  for (Op& op : std::span(ops).subspan(1)) op.start += 1000 * kOp, op.end += 1000 * kOp;
  expect_period(ops, 1);
}

TEST(Iterations, OccasionalLoggingIsNotTheIteration) {
  Ops epoch;
  append(epoch, 100, {kernel(1), kernel(2), kernel(3), read_back()});
  epoch.push_back(kernel(4));
  Ops program;
  append(program, 8, epoch);
  expect_period(play(program), 4);
}

/// A token of a language model, whose kernels may depend on the length so far.
Ops token(int length) {
  Ops step{kernel(1), kernel(2)};
  append(
      step, 12,
      {kernel(4), kernel(5), kernel(length % 4 == 0 ? 30 : 6), kernel(5), kernel(3), kernel(4), kernel(7)});
  if (length % 8 == 0) step.push_back(kernel(31));
  append(step, 1, {kernel(4), kernel(8), kernel(length % 4 == 1 ? 32 : 9), read_back()});
  return step;
}

TEST(Iterations, TokensWhoseKernelsVaryWithTheLength) {
  Ops program;
  for (int length = 0; length < 300; ++length) append(program, 1, token(length));
  EXPECT_EQ(find_iterations(play(program))->spans.size(), 299);
}

TEST(Iterations, TokensThatArePaddedAtSomeLengths) {
  for (const int every : {2, 4, 8, 32}) {
    Ops program;
    for (int length = 0; length < 300; ++length) {
      Ops layer{kernel(4), kernel(5), kernel(6), kernel(5), kernel(3), kernel(4), kernel(7), kernel(5)};
      append(layer, 1, Ops(layer));
      if (length % every != 0) append(layer, 1, {kernel(30), kernel(31)});
      append(program, 5, {kernel(1), read_back()});
      append(program, 16, layer);
      append(program, 1, {kernel(8), kernel(9), read_back()});
    }
    EXPECT_NEAR(find_iterations(play(program))->spans.size(), 299, 1) << every;
  }
}

TEST(Iterations, ShortAnswersToManyRequestsCountByToken) {
  Ops program;
  for (int request = 0; request < 30; ++request) {
    append(program, 20, {kernel(40), kernel(41)});
    for (int length = 0; length < 12; ++length) append(program, 1, token(length));
  }
  EXPECT_NEAR(find_iterations(play(program))->ops_each, token(1).size(), 1);
}

TEST(Iterations, AGraphOfLayersIsOneStep) {
  const Ops layer{kernel(1), kernel(2), kernel(3), kernel(4), kernel(1), kernel(5)};
  Ops program;
  std::uint64_t launch = 0;
  for (int step = 0; step < 200; ++step) {
    const bool prefill = step % 50 == 49;
    Ops ops;
    append(ops, prefill ? 20 : 32, layer);
    ++launch;
    for (Op& op : ops) op.correlation = prefill ? ++launch : launch;
    append(program, 1, ops);
  }
  const auto found = find_iterations(play(program));
  EXPECT_EQ(found->ops_each, 32 * layer.size());
  EXPECT_EQ(found->spans.size(), 192);
  EXPECT_FALSE(find_iterations(play(Ops(program.begin(), program.begin() + 192))));
}

TEST(Iterations, TrainingStepsWithNoReadBackBetweenLogLinesAndEpochs) {
  Ops step = transformer(true);
  step.pop_back();
  for (const Ops& between : {Ops{kernel(20), read_back()}, Ops(150, kernel(21))}) {
    Ops program;
    for (int epoch = 0; epoch < 8; ++epoch) append(program, 40, step), append(program, 1, between);
    EXPECT_EQ(find_iterations(play(program))->ops_each, step.size());
  }
}

TEST(Iterations, LayersThatEachReadBackAreStillLayers) {
  Ops step{kernel(1), kernel(2), kernel(3)};
  append(step, 32, {kernel(4), kernel(5), read_back(), kernel(6), kernel(7), kernel(8)});
  append(step, 1, {kernel(9), kernel(10), kernel(11), kernel(12), kernel(13), kernel(14), read_back()});
  expect_found(step, 30);
}

TEST(Iterations, SaysNothingRatherThanGuess) {
  const Op upload{.kind = OpKind::kCopy, .direction = Direction::kHostToDevice};
  Ops weights(300, upload);
  for (NameId name = 1; name < 100; ++name) weights.push_back(kernel(name));
  EXPECT_FALSE(find_iterations({}));
  EXPECT_FALSE(find_iterations(play({upload, upload, kernel(1), read_back()})));
  EXPECT_FALSE(find_iterations(play({kernel(1), kernel(2), kernel(3), kernel(1), kernel(2), kernel(3)})));
  EXPECT_FALSE(find_iterations(play(weights)));
  EXPECT_FALSE(find_iterations(play(transformer(false))));
}

TEST(Iterations, TwoPassesThroughAModelAreEnough) {
  Ops program;
  append(program, 2, transformer(false));
  expect_period(play(program), transformer(false).size());
}

TEST(Spans, AgreeWithBitSets) {
  using Bits = std::bitset<64>;
  std::mt19937 random(1);
  const auto bits = [](const Spans& spans) {
    Bits set;
    for (const Span span : spans) {
      for (Nanos at = span.start; at < span.end; ++at) set.set(at);
    }
    return set;
  };
  const auto some = [&] {
    Spans spans(random() % 8);
    for (Span& span : spans) span.start = random() % 50, span.end = span.start + random() % 14;
    Spans set = united(spans);
    EXPECT_EQ(bits(set), bits(spans));
    return set;
  };
  for (int round = 0; round < 500; ++round) {
    const Spans a = some();
    const Spans b = some();
    EXPECT_EQ(bits(united(a, b)), bits(a) | bits(b));
    EXPECT_EQ(bits(intersection(a, b)), bits(a) & bits(b));
    EXPECT_EQ(bits(subtraction(a, b)), bits(a) & ~bits(b));
    EXPECT_EQ(total_length(united(a, b)), (bits(a) | bits(b)).count());
    EXPECT_EQ(length_within(a, {10, 40}), (bits(a) & bits({{10, 40}})).count());
  }
}

}  // namespace
}  // namespace flyball::tracer
