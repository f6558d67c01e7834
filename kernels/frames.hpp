#pragma once

#include <cstdint>

/// The kernels that bring frames in and results out. They have a table of their own, and small units in isa/.
namespace samebit::kernels {

/// Rows of taps and of working memory are padded to a multiple of this: the lanes of the widest vector.
inline constexpr int64_t kFrameLanes = 16;

/// Which source pixels or cells make each of `width` outputs along an axis. Tap t of output i is at
/// [t * pitch + i]. Indices never fall, and a tap that an output lacks repeats the one before it with no
/// weight.
struct Taps {
  const int32_t* indices;
  const float* weights;
  int count;
  int64_t width;
  int64_t pitch;
};

/// red = y + red_v * v, and so on, where y = (luma - black) * gain, and u and v are centred on 0.
struct YuvMatrix {
  float black, gain, red_v, green_u, green_v, blue_u;
};

/// One row of a frame. The kernels read words of four bytes, and move back those that would leave the row.
struct PixelRow {
  const uint8_t* pixels;
  const uint8_t* chroma;  ///< Null, but for NV12 and NV21.
  int32_t last_word;      ///< The offset of the last four bytes of each.
  int32_t last_chroma_word;
  int32_t pixel_bytes;
  bool swapped;  ///< Blue comes before red, or V before U.
  YuvMatrix matrix;
};

/// What a row is resampled to: planes that are Taps::pitch apart.
struct RowPlanes {
  float* data;
  bool grey;  ///< One plane, not three.
  bool bgr;
  bool rounds;  ///< To whole levels.
};

/// A weighted sum of resampled rows, rounded to whole levels, as (level - mean) / deviation.
struct InputRow {
  const float* const* rows;
  const float* weights;
  int count;
  int64_t width;
  int64_t row_pitch;  ///< Between a row's planes; 0 repeats a grey one.
  int channels;
  float mean[3];
  float deviation[3];
  float* output;
  int64_t output_pitch;  ///< Between the output's planes; 0 interleaves them.
};

/// The rows of a result that lie between the same two rows of a stack of maps.
struct Band {
  const float* above;  ///< The first channel's first cell.
  const float* below;
  int32_t cell_step;
  int64_t channel_step;
  int channels;
  Taps across;                 ///< Two of them.
  const float* above_weights;  ///< One for each row.
  const float* below_weights;
  int64_t rows;
  int64_t output_pitch;
  float* scratch;  ///< 2 * channels * kFrameLanes.
};

/// What becomes of one of a band's channels.
struct Shading {
  int channel;
  bool softmax;
  bool sigmoid;
  bool has_threshold;
  float threshold;  ///< 0 if there is none.
  uint8_t* levels;  ///< One of these two is null.
  float* values;
};

struct FrameKernels {
  void (*resample_row)(const PixelRow& row, const Taps& across, const RowPlanes& planes);
  void (*normalise_row)(const InputRow& row);
  /// The best channel of each cell of `band.above` that `band.across` lists, padding included.
  void (*find_winners)(const Band& band, float* winners);
  /// Where a pixel's four cells have one winner it is the label, and the scores are not looked at.
  void (*label_band)(const Band& band, const float* winners_above, const float* winners_below,
                     uint8_t* labels);
  void (*shade_band)(const Band& band, const Shading& shading);
};

extern const FrameKernels kScalarFrameKernels;
extern const FrameKernels kAvx2FrameKernels;
extern const FrameKernels kAvx512FrameKernels;
extern const FrameKernels kNeonFrameKernels;

}  // namespace samebit::kernels
