// Copying bytes that only the GPU will read.
#pragma once

#include <cstdint>
#include <span>

namespace flyball::scan {

/// Writes past the CPU's caches. An ordinary store first has to fetch its line, which the GPU's last read
/// took away, and that costs more than the copy itself.
void stream_copy(std::span<const std::uint8_t> from, std::uint8_t* into);

}  // namespace flyball::scan
