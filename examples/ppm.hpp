// Binary PPM files, which need no library. `ffmpeg -i photo.jpg photo.ppm` makes one.
#pragma once

#include <array>
#include <fstream>
#include <samebit/frame.hpp>
#include <stdexcept>
#include <string>
#include <vector>

using Colour = std::array<uint8_t, 3>;
inline constexpr Colour kPalette[] = {{45, 212, 191}, {251, 176, 59}, {96, 165, 250}, {244, 114, 182}};

struct Ppm {
  explicit Ppm(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    std::string magic, comment;
    int white = 0;
    file >> magic;
    while ((file >> std::ws).peek() == '#') std::getline(file, comment);
    (file >> width >> height >> white).ignore();
    if (magic != "P6" || white != 255 || width < 1 || width > 16384 || height < 1 || height > 16384)
      throw std::runtime_error(path + " is missing, or is not a binary PPM image of 8 bits");
    rgb.resize(size_t{3} * width * height);
    if (!file.read(reinterpret_cast<char*>(rgb.data()), std::ssize(rgb)))
      throw std::runtime_error(path + " is cut short");
  }

  samebit::Frame frame() const {
    return {.format = samebit::PixelFormat::kRgb, .width = width, .height = height, .pixels = rgb};
  }

  /// `opacity` is from 0 to 255.
  void paint(size_t pixel, const Colour& colour, int opacity) {
    for (size_t c = 0; c < 3; ++c) rgb[3 * pixel + c] += (colour[c] - rgb[3 * pixel + c]) * opacity / 255;
  }

  void write(const std::string& path) const {
    std::ofstream file(path, std::ios::binary);
    file << "P6\n" << width << ' ' << height << "\n255\n";
    if (!file.write(reinterpret_cast<const char*>(rgb.data()), std::ssize(rgb)).flush())
      throw std::runtime_error(path + " cannot be written");
  }

  int width = 0;
  int height = 0;
  std::vector<uint8_t> rgb;
};
