// A DataFile as Arrow's readers want it.
#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "scan/arrow_result.h"
#include "scan/read/data_file.h"

namespace flyball::scan {

class ArrowInput final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowInput(std::shared_ptr<DataFile> file) : file_(std::move(file)) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Seek(std::int64_t position) override { return position_ = position, arrow::Status(); }
  arrow::Result<std::int64_t> GetSize() override { return file_->size(); }

  arrow::Result<std::int64_t> Read(std::int64_t size, void* into) override {
    ARROW_ASSIGN_OR_RAISE(const std::int64_t got, ReadAt(position_, size, true, into));
    position_ += got;
    return got;
  }

  arrow::Result<BufferPtr> Read(std::int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, ReadAt(position_, size, true));
    position_ += bytes->size();
    return bytes;
  }

  using RandomAccessFile::ReadAt;

  arrow::Result<std::int64_t> ReadAt(std::int64_t offset, std::int64_t size, bool may_be_short,
                                     void* into) override {
    if (offset < 0 || size < 0) return arrow::Status::Invalid("it has a negative offset or size");
    const Result<std::int64_t> got = file_->read(into, offset, size);
    if (!got) return arrow::Status::Cancelled(got.error().message);
    if (*got < size && !may_be_short) return arrow::Status::Invalid("it ends too soon");
    return *got;
  }

  arrow::Result<BufferPtr> ReadAt(std::int64_t offset, std::int64_t size, bool may_be_short) override {
    // A corrupt size must not become an allocation.
    const std::int64_t room = file_->is_pipe() ? size : std::min(size, file_->size());
    ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, arrow::AllocateBuffer(room));
    ARROW_ASSIGN_OR_RAISE(const std::int64_t got, ReadAt(offset, room, true, bytes->mutable_data()));
    if (got < size && !may_be_short) return arrow::Status::Invalid("it ends too soon");
    return arrow::SliceBuffer(bytes, 0, got);
  }

 private:
  std::shared_ptr<DataFile> file_;
  std::int64_t position_ = 0;
};

/// What a reader's failure means for the file. Cancelled is how ArrowInput passes on an error of its own.
inline Status check_read(const DataFile& file, const arrow::Status& status) {
  if (status.ok()) return {};
  if (status.IsCancelled()) return Error{status.message()};
  FLY_TRY(file.check_unchanged());
  if (status.IsNotImplemented())
    return fail("cannot read {}: {}. Write it again without that feature.", file.name(), words_of(status));
  if (status.IsOutOfMemory())
    return fail("{} is corrupt, or has a batch too large for memory: {}.", file.name(), words_of(status));
  return file.corrupt(words_of(status));
}

template <class T>
Result<T> check_read(const DataFile& file, arrow::Result<T> result) {
  FLY_TRY(check_read(file, result.status()));
  return std::move(result).ValueUnsafe();
}

}  // namespace flyball::scan
