// Any Arrow value as text.
#pragma once

#include <functional>

#include "scan/arrow_result.h"

namespace flyball::scan {

enum class CellForm {
  kNull,
  kBare,    ///< A finite number or a boolean, spelled as in JSON.
  kWord,    ///< Made here, of harmless characters: a date, say, or `nan`.
  kText,    ///< The file's own bytes, unchanged.
  kNested,  ///< JSON.
};

/// Appends a row's value, or nothing if it is null.
using CellPrinter = std::function<CellForm(std::int64_t row, std::string& out)>;

Result<CellPrinter> make_cell_printer(const ArrayPtr& array);

/// In pure ASCII.
void append_json(const CellPrinter& printer, std::int64_t row, std::string& out);
void append_json_string(std::string_view text, std::string& out);

}  // namespace flyball::scan
