#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>

#include "samebit/frame.hpp"

/// How a frame crosses from Python to C++.
namespace samebit::python {

using Plane = nanobind::ndarray<const uint8_t, nanobind::ndim<2>, nanobind::device::cpu>;
/// The format, the encoding, the width, and the rows of the pixels and of the chroma.
using FrameFields = std::tuple<int, int, int, Plane, Plane>;

inline Frame frame_from(const FrameFields& fields) {
  const auto bytes_of = [](const Plane& plane) -> std::span<const uint8_t> {
    return {plane.data(), plane.size() == 0 ? 0 : (plane.shape(0) - 1) * plane.stride(0) + plane.shape(1)};
  };
  const auto stride_of = [](const Plane& plane) -> size_t {
    return plane.shape(0) > 1 ? plane.stride(0) : plane.shape(1);
  };
  const auto& [format, encoding, width, pixels, chroma] = fields;
  return {PixelFormat{format},
          width,
          static_cast<int>(pixels.shape(0)),
          bytes_of(pixels),
          stride_of(pixels),
          bytes_of(chroma),
          stride_of(chroma),
          YuvEncoding{encoding}};
}

}  // namespace samebit::python
