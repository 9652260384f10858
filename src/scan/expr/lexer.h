#pragma once

#include "scan/expr/syntax.h"

namespace flyball::scan {

struct Token {
  enum class Form { kWord, kQuotedName, kNumber, kString, kSymbol, kEnd };

  Form form = Form::kEnd;
  std::string text;  ///< Words are in lower case, and quotes are removed.
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// The last token is the end.
Result<std::vector<Token>> tokenize(const std::shared_ptr<const std::string>& source);

}  // namespace flyball::scan
