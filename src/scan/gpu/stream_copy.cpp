#include "scan/gpu/stream_copy.h"

#include <algorithm>
#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace flyball::scan {
namespace {

constexpr std::size_t kLine = 64;

#ifdef __x86_64__
constexpr std::size_t kWays = 4;  ///< Several sequences at once keep more of the memory's channels busy.
constexpr std::size_t kAhead = 1024;

/// Copies some of the first bytes to the start of a line, and returns how many.
[[gnu::target("avx")]] std::size_t stream_lines(std::span<const std::uint8_t> from, std::uint8_t* into) {
  const std::size_t way_bytes = from.size() / (kWays * kLine) * kLine;
  for (std::size_t line = 0; line < way_bytes; line += kLine) {
    for (std::size_t way = 0; way < kWays; ++way) {
      const std::size_t at = way * way_bytes + line;
      __builtin_prefetch(&from[std::min(at + kAhead, from.size() - 1)], 0, 2);
      for (const std::size_t half : {at, at + kLine / 2}) {
        _mm256_stream_si256(reinterpret_cast<__m256i*>(into + half),
                            _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&from[half])));
      }
    }
  }
  _mm_sfence();
  return kWays * way_bytes;
}
#endif

}  // namespace

void stream_copy(std::span<const std::uint8_t> from, std::uint8_t* into) {
  std::size_t done = std::min(from.size(), -reinterpret_cast<std::uintptr_t>(into) % kLine);
  std::ranges::copy(from.first(done), into);
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) done += stream_lines(from.subspan(done), into + done);
#endif
  std::ranges::copy(from.subspan(done), into + done);
}

}  // namespace flyball::scan
