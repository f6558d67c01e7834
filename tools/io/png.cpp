// libpng's simplified interface is not used for reading: it applies gamma, and takes 16-bit samples as linear
// light.
#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <string>

#include "tools/io/image.hpp"

namespace samebit {
namespace {

/// libpng allocates the length that a chunk states before it reads the chunk.
void check_chunk_lengths(Bytes png) {
  constexpr size_t kSignatureBytes = 8;
  constexpr size_t kFramingBytes = 12;  // The length, the type and the checksum.
  for (size_t chunk = kSignatureBytes; chunk + 8 <= png.size();) {
    if (as_text(png.subspan(chunk + 4, 4)) == "IEND") return;
    chunk += read_unsigned(png, chunk, 4, true) + kFramingBytes;
    require(chunk <= png.size(), "the PNG image is damaged: it is cut short");
  }
}

class PngReader {
 public:
  explicit PngReader(Bytes bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, on_read);
  }
  PngReader(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image read() {
    check_chunk_lengths(rest_);
    guarded([&] {
      // Text and colour profiles are not used, and may unpack to a thousand times their size.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                  reinterpret_cast<png_const_bytep>("eXIf"), 1);
      png_read_info(png_, info_);
    });
    Image image{png_get_image_width(png_, info_), png_get_image_height(png_, info_)};
    check_image_size(image.width, image.height);

    const int64_t count = image.width * image.height;
    std::vector<uint8_t>& pixels = image.rgb;
    pixels.resize(count * 4);
    std::vector<uint8_t*> rows;
    for (int64_t y = 0; y < image.height; ++y) rows.push_back(&pixels[y * image.width * 4]);
    guarded([&] {
      png_set_expand(png_);
      png_set_scale_16(png_);
      png_set_gray_to_rgb(png_);
      png_set_add_alpha(png_, 0xFF, PNG_FILLER_AFTER);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      png_read_image(png_, rows.data());
      png_read_end(png_, info_);
    });
    drop_alpha(image);

    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &exif_size, &exif);
    return turn_upright(std::move(image), std::as_bytes(std::span(exif, exif_size)));
  }

 private:
  /// libpng leaves `calls` by longjmp on an error, so nothing in there may have a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) fail(ErrorCode::kInvalidModel, "the PNG image is damaged: ", error_);
    calls();
  }

  static void on_error(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  static void on_read(png_structp png, png_bytep target, size_t size) {
    Bytes& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (size > rest.size()) png_error(png, "it is cut short");
    std::copy_n(rest.data(), size, reinterpret_cast<std::byte*>(target));
    rest = rest.subspan(size);
  }

  Bytes rest_;
  std::string error_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

Image decode_png(Bytes bytes) { return PngReader(bytes).read(); }

std::vector<uint8_t> encode_png(const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = image.alpha.empty() ? PNG_FORMAT_RGB : PNG_FORMAT_RGBA};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<uint8_t> bytes(size);
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, image.interleaved().data(), 0, nullptr) == 0) {
    fail(ErrorCode::kInternal, "a PNG image cannot be encoded: ", std::string(png.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace samebit
