#include <sys/mman.h>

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
    // A disk wants large reads, while what comes from the page cache should stay in the core's own cache.
    const int most = batch.file->is_direct() ? kMostPagesInRead : kMostPagesInRead / 8;
    for (const PageRun& run : batch.runs(most)) {
      if (batch.file->io_counters->stopped) break;
      if (run.source == Source::kFile && !batch.file->read_blocks(pages_, run.offset, run.bytes())) continue;
      const u8* pages = run.source == Source::kFile ? pages_ : &batch.buffered[run.offset];
      for (int i = 0; i < run.count; ++i) {
        Verdict& verdict = result.verdicts[run.first + i];
        verdict = filter_one_page(*batch.condition, pages + i * kPageBytes, run.source,
                                  batch.first_block + run.first + i, out_);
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
