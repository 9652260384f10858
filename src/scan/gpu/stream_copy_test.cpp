#include "scan/gpu/stream_copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace flyball::scan {

TEST(StreamCopy, WritesJustItsBytesAtAnyAlignment) {
  std::mt19937 random(6);
  std::vector<std::uint8_t> source(3000);
  std::ranges::generate(source, [&] { return static_cast<std::uint8_t>(1 + random() % 255); });
  for (int trial = 0; trial < 2000; ++trial) {
    const std::span from = std::span(source).last(random() % source.size());
    const auto at = static_cast<int>(random() % 130);
    std::vector<std::uint8_t> copied(source.size() + 200);
    std::vector<std::uint8_t> due = copied;
    stream_copy(from, copied.data() + at);
    std::ranges::copy(from, due.begin() + at);
    ASSERT_EQ(copied, due);
  }
}

}  // namespace flyball::scan
