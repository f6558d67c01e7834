// In this order: each of the three needs the one before it.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <csetjmp>
#include <cstdlib>
#include <memory>

#include "tools/io/image.hpp"

namespace samebit {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
  }
  JpegReader(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  Image read(Bytes bytes) {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, kExifMarker, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
    });
    Image image{jpeg_.image_width, jpeg_.image_height};
    check_image_size(image.width, image.height);

    const bool is_cmyk = jpeg_.num_components == 4;
    const int64_t row_size = image.width * (is_cmyk ? 4 : 3);
    jpeg_.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    image.rgb.resize(image.height * row_size);
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      while (jpeg_.output_scanline < jpeg_.output_height) {
        uint8_t* row = &image.rgb[jpeg_.output_scanline * row_size];
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
    if (is_cmyk) convert_cmyk(image.rgb);
    return turn_upright(std::move(image), exif());
  }

 private:
  /// libjpeg leaves `calls` by longjmp on an error, so nothing in there may have a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(on_failure_) != 0)
      fail(ErrorCode::kInvalidModel, "the JPEG image cannot be read: ", error_.data());
    calls();
  }

  static void on_error(j_common_ptr jpeg) {
    auto* reader = static_cast<JpegReader*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, reader->error_.data());
    std::longjmp(reader->on_failure_, 1);
  }

  /// libjpeg only warns of missing or corrupt data, and makes pixels up. Padding and odd versions are
  /// harmless.
  static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    const bool harmless =
        code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) on_error(jpeg);
  }

  /// JPEG stores inks inverted, as Photoshop began doing: 255 is none.
  static void convert_cmyk(std::vector<uint8_t>& pixels) {
    const size_t count = pixels.size() / 4;
    for (size_t i = 0; i < count; ++i) {
      const int white = pixels[i * 4 + 3];
      for (int channel = 0; channel < 3; ++channel) {
        pixels[i * 3 + channel] = static_cast<uint8_t>((pixels[i * 4 + channel] * white + 127) / 255);
      }
    }
    pixels.resize(count * 3);
  }

  Bytes exif() const {
    constexpr std::string_view kPrefix("Exif\0\0", 6);
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const Bytes data = std::as_bytes(std::span(marker->data, marker->data_length));
      if (as_text(data).starts_with(kPrefix)) return data.subspan(kPrefix.size());
    }
    return {};
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf on_failure_{};
  std::array<char, JMSG_LENGTH_MAX> error_{};
};

}  // namespace

Image decode_jpeg(Bytes bytes) { return JpegReader().read(bytes); }

std::vector<uint8_t> encode_jpeg(const Image& image) {
  constexpr int kQuality = 90;
  if (std::max(image.width, image.height) > JPEG_MAX_DIMENSION)
    fail(ErrorCode::kInvalidArgument, "a JPEG image has at most ", JPEG_MAX_DIMENSION, " pixels a side");
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* memory = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &memory, &size);
  jpeg.image_width = static_cast<JDIMENSION>(image.width);
  jpeg.image_height = static_cast<JDIMENSION>(image.height);
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, kQuality, TRUE);
  // Thin coloured lines need their colour at full resolution.
  jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
  jpeg_start_compress(&jpeg, TRUE);
  for (int64_t y = 0; y < image.height; ++y) {
    auto* row = const_cast<uint8_t*>(&image.rgb[y * image.width * 3]);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::unique_ptr<unsigned char, void (*)(void*)> owner(memory, std::free);
  return {memory, memory + size};
}

}  // namespace samebit
