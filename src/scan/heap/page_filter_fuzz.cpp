// The input is the start and the end of a page, whose middle is zeros.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "scan/heap/page_filter.h"

namespace {

using namespace flyball::scan;
using namespace flyball::scan::heap;

/// It reads a column of each kind, out of order, and requires one of them to pass a test.
std::unique_ptr<Condition> reading_every_kind() {
  struct Column {
    Attribute attribute;
    Stored stored;
    Domain domain;
  };
  constexpr Column kColumns[] = {
      {{2, 2}, Stored::kInteger, Domain::kWhole}, {{-1, 4}, Stored::kText, Domain::kText},
      {{8, 8}, Stored::kFloat, Domain::kRange},   {{-1, 4}, Stored::kNumeric, Domain::kRange},
      {{16, 1}, Stored::kBytes, Domain::kText},   {{4, 4}, Stored::kFloat, Domain::kRange}};
  auto condition = std::make_unique<Condition>();
  const auto add = [&condition](Step step) { condition->steps[condition->step_count++] = step; };
  for (const int number : {3, 0, 5, 1, 4, 2}) {
    const Column& column = kColumns[number];
    condition->attributes[number] = column.attribute;
    for (int side = 0; side < 2; ++side)
      add({Op::kColumn, column.domain, column.stored, number, in_state(kNull)});
    add({column.domain == Domain::kText ? Op::kLike : Op::kMultiply, column.domain});
    if (column.domain == Domain::kRange) add({Op::kRangeToWhole});
    add({Op::kIsNull});
    if (number != 3) add({Op::kAnd});
  }
  add({Op::kRequire});
  return condition;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::unique_ptr<Condition> condition = reading_every_kind();
  constexpr std::size_t kStart = 64;
  if (size < kStart || size > kPageBytes) return 0;
  std::vector<u8> page(kPageBytes);
  std::copy_n(data, kStart, page.begin());
  std::copy_backward(data + kStart, data + size, page.end());
  std::vector<u8> out(kMostSurvivorBytes);
  const Verdict verdict = filter_page(*condition, page.data(), Source::kBuffer, 0, out.data());
  u32 at = 0;
  for (int i = 0; i < verdict.survivors; ++i) at += survivor_bytes(load_unaligned<Survivor>(&out[at]).size);
  if (at != verdict.survivor_bytes || verdict.survivors > verdict.tuples) std::abort();
  return 0;
}
