#include <algorithm>
#include <charconv>
#include <locale>

#include "tools/io/image.hpp"

namespace samebit {
namespace {

/// Takes the next number of the header, with the one space or line end after it.
int64_t take_number(std::string_view& rest) {
  while (!rest.empty() && std::string_view(" \t\r\n#").find(rest[0]) != rest.npos)
    rest.remove_prefix(rest[0] == '#' ? std::min(rest.find_first_of("\r\n"), rest.size()) : 1);
  int32_t number = 0;
  const char* end = std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr;
  require(number > 0 && end != rest.data() + rest.size(), "the PPM header is cut short or damaged");
  rest.remove_prefix(end + 1 - rest.data());
  return number;
}

}  // namespace

bool is_ppm(Bytes bytes) {
  const std::string_view start = as_text(bytes);
  return start.size() > 2 && (start.starts_with("P5") || start.starts_with("P6")) &&
         std::isspace(start[2], std::locale::classic());
}

Image decode_ppm(Bytes bytes) {
  require(is_ppm(bytes), "this is not a binary PPM image");
  const int channels = as_text(bytes)[1] == '6' ? 3 : 1;
  std::string_view rest = as_text(bytes).substr(2);
  Image image{take_number(rest), take_number(rest)};
  const int64_t white = take_number(rest);
  require(white <= 0xFFFF, "the PPM header is damaged: its samples would have more than 16 bits");
  check_image_size(image.width, image.height);

  const int size = white > 0xFF ? 2 : 1;
  const int64_t pixels = image.width * image.height;
  const int64_t needed = pixels * channels * size;
  require(std::ssize(rest) == needed, "the PPM image is ",
          std::ssize(rest) < needed ? "cut short" : "longer than one picture", ": its pixels take ", needed,
          " bytes, and it has ", rest.size());
  const Bytes samples = bytes.last(rest.size());
  image.rgb.resize(pixels * 3);
  for (int64_t i = 0; i < pixels * 3; ++i) {
    const auto sample =
        static_cast<int64_t>(read_unsigned(samples, (channels == 3 ? i : i / 3) * size, size, true));
    image.rgb[i] = static_cast<uint8_t>((std::min(sample, white) * 255 + white / 2) / white);
  }
  return image;
}

std::vector<uint8_t> encode_ppm(const Image& image) {
  const std::string header = text("P6\n", image.width, " ", image.height, "\n255\n");
  std::vector<uint8_t> bytes(header.size() + image.rgb.size());
  std::ranges::copy(image.rgb, std::ranges::copy(header, bytes.begin()).out);
  return bytes;
}

}  // namespace samebit
