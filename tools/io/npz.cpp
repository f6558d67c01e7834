#include "tools/io/npz.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include "runtime/base/limits.hpp"
#include "tools/io/npy.hpp"

namespace samebit {
namespace {

constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;
/// Deflate cannot shrink data further, so a larger stated size is damage, and is never allocated.
constexpr uint64_t kMaxDeflateRatio = 1032;
/// Stands for a size or an offset that does not fit zip's 32-bit fields.
constexpr uint64_t kZip64 = 0xFFFFFFFF;

/// A record of the archive's central directory.
struct Member {
  std::string name;
  uint64_t method, checksum, packed_size, size, offset;
};

std::vector<Member> list_members(Bytes zip) {
  const size_t end = as_text(zip).rfind("PK\5\6");
  require(end != std::string_view::npos, "the archive is cut short: its list of contents is missing");
  std::vector<Member> members(read_unsigned(zip, end + 10, 2));
  uint64_t record = read_unsigned(zip, end + 16, 4);
  for (Member& member : members) {
    const auto field = [&](int offset, int size) { return read_unsigned(zip, record + offset, size); };
    require(as_text(slice(zip, record, 4)) == "PK\1\2", "the archive's list of contents is damaged");
    const std::string name(as_text(slice(zip, record + 46, field(28, 2))));
    member = {name, field(10, 2), field(16, 4), field(20, 4), field(24, 4), field(42, 4)};
    if (member.packed_size == kZip64 || member.size == kZip64 || member.offset == kZip64) {
      fail(ErrorCode::kUnsupported, "the archive is larger than 2 GB; save each array as a .npy file");
    }
    record += 46 + field(28, 2) + field(30, 2) + field(32, 2);
  }
  return members;
}

std::vector<std::byte> inflate_member(Bytes packed, uint64_t size) {
  require(size / kMaxDeflateRatio <= packed.size(), "its stated size is impossible");
  require_within(Limit::kMemoryBytes, size, "it unpacks to ", size, " bytes");
  std::vector<std::byte> contents(size);
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<Bytef*>(contents.data());
  stream.avail_out = static_cast<uInt>(size);
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const int status = inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  require(status == Z_STREAM_END && stream.avail_out == 0, "its compressed data is damaged");
  return contents;
}

Tensor read_member(Bytes zip, const Member& member) {
  if (member.method != kStored && member.method != kDeflated) {
    fail(ErrorCode::kUnsupported, "it is not compressed with deflate; use numpy.savez_compressed");
  }
  const uint64_t start = member.offset + 30 + read_unsigned(zip, member.offset + 26, 2) +
                         read_unsigned(zip, member.offset + 28, 2);
  Bytes contents = slice(zip, start, member.packed_size);
  std::vector<std::byte> inflated;
  if (member.method == kDeflated) {
    inflated = inflate_member(contents, member.size);
    contents = inflated;
  }
  require(crc32_z(0, reinterpret_cast<const Bytef*>(contents.data()), contents.size()) == member.checksum,
          "it is damaged: its checksum is wrong");
  return parse_npy(contents);
}

}  // namespace

std::vector<NamedArray> parse_npz(Bytes bytes) {
  std::vector<NamedArray> arrays;
  for (const Member& member : list_members(bytes)) {
    require(member.name.ends_with(".npy"), "the archive holds \"", member.name, "\", which is not an array");
    const std::string name = member.name.substr(0, member.name.size() - 4);
    try {
      arrays.push_back({name, read_member(bytes, member)});
    } catch (const Failure& failure) {
      fail(failure.error().code, "array \"", name, "\": ", failure.what());
    }
  }
  require(!arrays.empty(), "the archive holds no arrays");
  return arrays;
}

}  // namespace samebit
