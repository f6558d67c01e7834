#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>

#include <memory>

#include "tools/io/image.hpp"

namespace samebit {
namespace {

/// Empty if it has none.
Bytes webp_exif(const WebPData& data) {
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data), WebPDemuxDelete);
  WebPChunkIterator found{};
  if (!chunks || WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &found) == 0) return {};
  const Bytes exif = std::as_bytes(std::span(found.chunk.bytes, found.chunk.size));
  WebPDemuxReleaseChunkIterator(&found);
  // Some writers keep the prefix that the block has in a JPEG file.
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  return exif.subspan(as_text(exif).starts_with(kPrefix) ? kPrefix.size() : 0);
}

}  // namespace

Image decode_webp(Bytes bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  WebPBitstreamFeatures features{};
  require(WebPGetFeatures(data.bytes, data.size, &features) == VP8_STATUS_OK,
          "the WebP image is damaged: its header cannot be read");
  require(features.has_animation == 0, "this WebP file is an animation; give a picture or a video");
  Image image{features.width, features.height};
  check_image_size(image.width, image.height);
  image.rgb.resize(image.width * image.height * 4);
  require(WebPDecodeRGBAInto(data.bytes, data.size, image.rgb.data(), image.rgb.size(), features.width * 4) !=
              nullptr,
          "the WebP image is damaged or cut short");
  drop_alpha(image);
  return turn_upright(std::move(image), webp_exif(data));
}

std::vector<uint8_t> encode_webp(const Image& image) {
  constexpr float kQuality = 90;
  const auto width = static_cast<int>(image.width);
  const auto encode = image.alpha.empty() ? WebPEncodeRGB : WebPEncodeRGBA;
  uint8_t* memory = nullptr;
  const size_t size = encode(image.interleaved().data(), width, static_cast<int>(image.height),
                             width * (image.alpha.empty() ? 3 : 4), kQuality, &memory);
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(memory, WebPFree);
  if (size == 0)
    fail(ErrorCode::kInvalidArgument, "a WebP image has at most ", WEBP_MAX_DIMENSION, " pixels a side");
  return {memory, memory + size};
}

}  // namespace samebit
