// Batches in, bytes of one format out.
#pragma once

#include "scan/arrow_result.h"
#include "scan/query.h"
#include "scan/write/output.h"

namespace flyball::scan {

class Writer {
 public:
  virtual ~Writer() = default;
  virtual Status write(const BatchPtr& batch) = 0;
  /// Without it, the output lacks whatever marks its format as complete.
  virtual Status finish() = 0;
};

/// For a table, CSV or JSON.
std::unique_ptr<Writer> make_text_writer(Format format, SchemaPtr schema, Output& output);

Result<std::unique_ptr<Writer>> make_arrow_writer(const SchemaPtr& schema, Output& output, bool as_stream);
Result<std::unique_ptr<Writer>> make_parquet_writer(const SchemaPtr& schema, Output& output);

}  // namespace flyball::scan
