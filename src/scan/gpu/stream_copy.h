// Copying bytes that only the GPU will read.
#pragma once

#include <cstdint>
#include <span>

namespace flyball::scan {

/// Writes past the CPU's caches. That is quicker unless the target stays in them, since an ordinary store
/// first has to fetch its line from memory.
void stream_copy(std::span<const std::uint8_t> from, std::uint8_t* into);

}  // namespace flyball::scan
