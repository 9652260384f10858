#include <sys/mman.h>

#include <algorithm>

#include "scan/heap/batch.h"
#include "scan/heap/page_filter.h"

namespace flyball::scan::heap {
namespace {

#ifdef __x86_64__
/// The checksum takes a third of the time with these instructions.
[[gnu::target("avx2"), gnu::flatten]] Verdict filter_with_avx2(const Condition& condition, const u8* page,
                                                               Source source, u32 block, u8* out) {
  return filter_page(condition, page, source, block, out);
}
const auto filter_one_page = __builtin_cpu_supports("avx2") ? filter_with_avx2 : filter_page;
#else
const auto filter_one_page = filter_page;
#endif

class CpuFilter final : public BatchFilter {
 public:
  /// In one huge page, a read from the disk is one request and not hundreds.
  CpuFilter() { madvise(pages_, sizeof pages_, MADV_HUGEPAGE); }

  Result<BatchResult> run(const Batch& batch) override {
    BatchResult result{std::vector<Verdict>(batch.sources.size())};
    const u8* buffered = batch.buffered.data();
    // A disk wants large reads, while what comes from the page cache should stay in the core's own cache.
    const int most = batch.file->is_direct() ? kMostPagesInRead : kMostPagesInRead / 8;
    for (int first = 0, count = 0; first < std::ssize(batch.sources) && !batch.file->io_counters->stopped;
         first += count) {
      const Source source = batch.sources[first];
      count = std::min(batch.run_from(first), most);
      const i64 bytes = i64{count} * kPageBytes;
      const i64 offset = batch.file_offset + i64{first} * kPageBytes;
      if (source == Source::kNowhere ||
          (source == Source::kFile && !batch.file->read_blocks(pages_, offset, bytes)))
        continue;
      const u8* pages = source == Source::kFile ? pages_ : std::exchange(buffered, buffered + bytes);
      for (int i = 0; i < count; ++i) {
        Verdict& verdict = result.verdicts[first + i];
        verdict = filter_one_page(*batch.condition, pages + i * kPageBytes, source,
                                  batch.first_block + first + i, out_);
        verdict.survivors_at = result.survivors.size();
        result.survivors.insert(result.survivors.end(), out_, out_ + verdict.survivor_bytes);
      }
    }
    return result;
  }

 private:
  static constexpr int kMostPagesInRead = 256;

  alignas(kMostPagesInRead* kPageBytes) u8 pages_[kMostPagesInRead * kPageBytes];
  u8 out_[kMostSurvivorBytes];
};

}  // namespace

std::unique_ptr<BatchFilter> make_cpu_filter() { return std::make_unique<CpuFilter>(); }

}  // namespace flyball::scan::heap
