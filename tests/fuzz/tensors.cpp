// Reads a file that is given as an input: a .npy, .npz or .pb tensor, or a PNG, JPEG, WebP or PPM image.

#include <zlib.h>

#include <algorithm>
#include <vector>

#include "converter/onnx/foreign_file.hpp"
#include "converter/onnx/reader.hpp"
#include "tests/fuzz/target.hpp"
#include "tools/io/image.hpp"
#include "tools/io/npy.hpp"
#include "tools/io/npz.hpp"

namespace samebit::fuzz {
namespace {

constexpr uint64_t kMaxPixels = 1 << 16;

/// Reads every byte, so that ASan sees one that the tensor does not own.
int checked(const Tensor& tensor) {
  const std::span bytes(tensor.as<const uint8_t>(), tensor.bytes());
  const int largest = bytes.empty() ? 0 : *std::max_element(bytes.begin(), bytes.end());
  if (tensor.type == DataType::kBool && largest > 1) report_fault("a bool is neither 0 nor 1");
  return largest;
}

int checked(const Image& image) {
  if (std::ssize(image.rgb) != image.width * image.height * 3) report_fault("an image lacks pixels");
  return 0;
}

/// A PNG file is a signature, then chunks: a length, a type, the data, and a checksum of those two.
std::vector<std::byte> with_sound_checksums(Bytes png) {
  std::vector<std::byte> mended(png.begin(), png.end());
  for (size_t chunk = 8; chunk + 12 <= png.size();) {
    const uint64_t length = read_unsigned(png, chunk, 4, true);
    if (length > png.size() - chunk - 12) break;
    const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(&png[chunk + 4]), length + 4);
    chunk += length + 12;
    for (int i = 0; i < 4; ++i) mended[chunk - 1 - i] = static_cast<std::byte>(checksum >> 8 * i);
  }
  return mended;
}

int read(Bytes bytes) {
  const std::optional<std::string> kind = describe_foreign_file(bytes);
  if (is_npy(bytes)) return checked(parse_npy(bytes));
  if (as_text(bytes).starts_with("\x89PNG")) return checked(decode_png(with_sound_checksums(bytes)));
  if (as_text(bytes).starts_with("\xFF\xD8")) return checked(decode_jpeg(bytes));
  if (as_text(bytes).starts_with("RIFF")) return checked(decode_webp(bytes));
  if (is_ppm(bytes)) return checked(decode_ppm(bytes));
  if (kind != kNpzPhrase) return checked(onnx::parse_tensor(bytes, std::make_shared<int>()).value);
  for (const NamedArray& array : parse_npz(bytes)) checked(array.tensor);
  return 0;
}

}  // namespace
}  // namespace samebit::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-*)
  using namespace samebit;
  ResourceLimits resource_limits(fuzz::kLimits);
  resource_limits.set(Limit::kImagePixels, fuzz::kMaxPixels);
  const LimitScope scope(resource_limits);
  fuzz::unless_refused([&] { return fuzz::read(std::as_bytes(std::span(data, size))); });
  return 0;
}
