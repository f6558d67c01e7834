#include "tools/io/npz.hpp"

#include <zip.h>

#include <algorithm>
#include <memory>

#include "runtime/base/limits.hpp"
#include "tools/io/npy.hpp"

namespace samebit {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

/// Deflate cannot shrink data further, so a larger stated size is damage, and is never allocated.
constexpr uint64_t kMaxDeflateRatio = 1032;

Archive open_archive(Bytes bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  Archive archive(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) zip_source_free(source);
  require(archive != nullptr, "the archive is cut short, or its list of contents is damaged");
  return archive;
}

Tensor read_member(zip_t* archive, const zip_stat_t& member, size_t archive_bytes) {
  const bool is_deflated = member.comp_method == ZIP_CM_DEFLATE;
  if (!is_deflated && member.comp_method != ZIP_CM_STORE)
    fail(ErrorCode::kUnsupported, "it is not compressed with deflate; use numpy.savez_compressed");
  require(member.comp_size <= archive_bytes &&
              member.size / (is_deflated ? kMaxDeflateRatio : 1) <= member.comp_size,
          "its stated size is impossible");
  if (is_deflated) require_within(Limit::kMemoryBytes, member.size, "it unpacks to ", member.size, " bytes");

  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, member.index, 0),
                                                                zip_fclose);
  require(file != nullptr, "it cannot be read: ", zip_strerror(archive));
  // libzip verifies the checksum when a read meets the end, so this asks for a byte more than there is.
  std::vector<std::byte> contents(member.size + 1);
  size_t size = 0;
  for (zip_int64_t count = 1; count > 0 && size < contents.size();) {
    count = zip_fread(file.get(), &contents[size], contents.size() - size);
    size += std::max<zip_int64_t>(count, 0);
  }
  const int error = zip_error_code_zip(zip_file_get_error(file.get()));
  require(error != ZIP_ER_CRC, "it is damaged: its checksum is wrong");
  require(error == ZIP_ER_OK && size == member.size, "its data is damaged");
  return parse_npy({contents.data(), size});
}

}  // namespace

std::vector<NamedArray> parse_npz(Bytes bytes) {
  const Archive archive = open_archive(bytes);
  std::vector<NamedArray> arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t member;
    require(zip_stat_index(archive.get(), i, ZIP_FL_ENC_RAW, &member) == 0,
            "the archive's list of contents is damaged");
    const std::string_view file = member.name;
    require(file.ends_with(".npy"), "the archive holds \"", file, "\", which is not an array");
    const std::string name(file.substr(0, file.size() - 4));
    try {
      arrays.push_back({name, read_member(archive.get(), member, bytes.size())});
    } catch (const Failure& failure) {
      fail(failure.error().code, "array \"", name, "\": ", failure.what());
    }
  }
  require(!arrays.empty(), "the archive holds no arrays");
  return arrays;
}

}  // namespace samebit
