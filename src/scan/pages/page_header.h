#pragma once

#include <optional>

#include "scan/pages/page_body.h"

namespace flyball::scan {

/// None if the bytes end too soon or are no header. No count or size in it is negative.
std::optional<PageHeader> parse_page_header(Text bytes);

}  // namespace flyball::scan
