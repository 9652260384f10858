// The header is in Thrift's compact protocol. Parquet's library parses it only along with the page, which it
// then copies and decompresses whether or not it is wanted.
#include "scan/pages/page_header.h"

#include <algorithm>

#include "scan/pages/encodings.h"

namespace flyball::scan {
namespace {

/// After any fault it reads only zeros, which end every struct.
class ThriftReader {
 public:
  enum Type { kStop, kTrue, kFalse, kByte, kI16, kI32, kI64, kDouble, kBinary, kList, kSet, kMap, kStruct };

  explicit ThriftReader(Text bytes) : bytes_(bytes) {}

  bool failed() const { return failed_; }
  i64 position() const { return at_; }

  /// `take` gets each field's number and type. It reads the value, or returns false to have it skipped.
  template <class Take>
  void read_struct(Take take, int depth = 0) {
    u64 number = 0;
    for (u8 head = byte(); head != kStop; head = byte()) {
      number = head >> 4 != 0 ? number + (head >> 4) : static_cast<u64>(integer());
      if (!take(number, head & 15)) skip(head & 15, depth);
    }
  }

  int integer() {
    const u64 zigzag = varint();
    return static_cast<int>(zigzag >> 1 ^ -(zigzag & 1));
  }

 private:
  u8 byte() { return pass(1) ? bytes_.bytes[at_ - 1] : 0; }

  u64 varint() {
    u64 value = 0;
    failed_ = failed_ || !read_varint(bytes_, at_, value);
    return failed_ ? 0 : value;
  }

  bool pass(u64 count) {
    failed_ = failed_ || count > static_cast<u64>(bytes_.size - at_);
    at_ += failed_ ? 0 : static_cast<i64>(count);
    return !failed_;
  }

  void skip(int type, int depth) {
    constexpr int kDeepest = 16;
    failed_ = failed_ || depth > kDeepest || type == kStop || type > kStruct;
    if (failed_ || type <= kFalse) return;
    if (type == kStruct) return read_struct([](u64 /*number*/, int /*type*/) { return false; }, depth + 1);
    if (type >= kList) return skip_items(type == kMap, depth + 1);
    if (type == kByte || type == kDouble) {
      pass(type == kByte ? 1 : 8);
    } else if (const u64 value = varint(); type == kBinary) {
      pass(value);
    }
  }

  void skip_items(bool is_map, int depth) {
    u64 count = is_map ? varint() : 0;
    const u8 head = is_map && count == 0 ? 0 : byte();
    if (!is_map) count = head >> 4 == 15 ? varint() : head >> 4;
    // As an item, a boolean takes a byte.
    const auto skip_item = [&](int type) { skip(type == kTrue || type == kFalse ? kByte : type, depth); };
    for (; count > 0 && !failed_; --count) {
      if (is_map) skip_item(head >> 4);
      skip_item(head & 15);
    }
  }

  Text bytes_;
  i64 at_ = 0;
  bool failed_ = false;
};

/// The integers of the struct for each kind of page, by their field's number.
int* detail_of(PageHeader& header, u64 kind_field, u64 number) {
  constexpr u64 kOfData = 5;
  constexpr u64 kOfDataV2 = 8;
  if (number == 1) return &header.values;
  if (number == (kind_field == kOfDataV2 ? 4 : 2)) return &header.encoding;
  if (kind_field == kOfData) return number == 3 ? &header.level_encoding : nullptr;
  if (kind_field != kOfDataV2) return nullptr;
  return number == 5 ? &header.definition_bytes : number == 6 ? &header.repetition_bytes : nullptr;
}

}  // namespace

std::optional<PageHeader> parse_page_header(Text bytes) {
  PageHeader header;
  ThriftReader reader(bytes);
  reader.read_struct([&](u64 number, int type) {
    if (type == ThriftReader::kI32 && number >= 1 && number <= 4) {
      const int value = reader.integer();
      if (number == 4) header.checksum = static_cast<u32>(value);
      if (number != 4)
        (number == 1 ? header.kind : number == 2 ? header.decompressed_size : header.stored_size) = value;
      return true;
    }
    if (type != ThriftReader::kStruct || (number != 5 && number != 7 && number != 8)) return false;
    reader.read_struct([&](u64 detail, int detail_type) {
      if (number == 8 && detail == 7) header.is_compressed = detail_type != ThriftReader::kFalse;
      int* known = detail_type == ThriftReader::kI32 ? detail_of(header, number, detail) : nullptr;
      if (known != nullptr) *known = reader.integer();
      return known != nullptr;
    });
    return true;
  });
  header.size = reader.position();
  const int least = std::min({header.kind, header.stored_size, header.decompressed_size, header.values,
                              header.repetition_bytes, header.definition_bytes});
  return reader.failed() || least < 0 ? std::nullopt : std::optional(header);
}

}  // namespace flyball::scan
