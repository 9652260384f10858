// An Output as Arrow's and Parquet's writers want it.
#pragma once

#include <arrow/io/interfaces.h>

#include "scan/arrow_result.h"
#include "scan/write/output.h"

namespace flyball::scan {

class Sink final : public arrow::io::OutputStream {
 public:
  explicit Sink(Output& output) : output_(output) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }

  arrow::Status Write(const void* bytes, std::int64_t size) override {
    position_ += size;
    return output_.write({static_cast<const char*>(bytes), static_cast<std::size_t>(size)})
               ? arrow::Status()
               : arrow::Status::IOError("");
  }

  /// The output's own error comes first, since it is the cause.
  Status outcome(const arrow::Status& status, const char* format, const char* remedy) {
    FLY_TRY(output_.flush());
    return status.ok() ? Status() : fail("cannot write this as {}: {}. {}", format, words_of(status), remedy);
  }

  void abandon() { output_.abandon(); }

 private:
  Output& output_;
  std::int64_t position_ = 0;
};

}  // namespace flyball::scan
