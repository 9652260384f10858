#pragma once

#include "scan/read/reader.h"

namespace flyball::scan {

/// How the file's buffers should be read, leaving cuFile aside. It opens the file for that.
Route choose_route(DataFile& file, const FileSummary& summary, Io wanted, Engine engine);

}  // namespace flyball::scan
