// Frames in and results out, for C99 and later, with the conventions of samebit.h. Results have the same bits
// on every device. Rectangles, points, mappings and keypoints are fixed for good, and have no `size`.
#ifndef SAMEBIT_FRAME_H
#define SAMEBIT_FRAME_H

#include "samebit/samebit.h"

#ifdef __cplusplus
extern "C" {
#endif

// Frames

/// One byte a channel, in the order of the name. Alpha is ignored.
typedef int32_t samebit_pixel_format;
enum {
  SAMEBIT_PIXELS_RGB = 0,
  SAMEBIT_PIXELS_BGR = 1,
  SAMEBIT_PIXELS_RGBA = 2,
  SAMEBIT_PIXELS_BGRA = 3,
  SAMEBIT_PIXELS_GREY = 4,
  SAMEBIT_PIXELS_NV12 = 5,  ///< A plane of luma, and one of U, V pairs at half the size, rounded up.
  SAMEBIT_PIXELS_NV21 = 6   ///< The same with V, U pairs.
};

/// What the bytes of NV12 and NV21 mean. Luma spans 16..235, or 0..255 in the full ranges.
typedef int32_t samebit_yuv_encoding;
enum { SAMEBIT_YUV_BT601 = 0, SAMEBIT_YUV_BT601_FULL = 1, SAMEBIT_YUV_BT709 = 2, SAMEBIT_YUV_BT709_FULL = 3 };

/// Rows of pixels, top first. Only the pixels are read, never the gaps between rows, and the last row needs
/// none after it.
typedef struct samebit_frame {
  size_t size;
  samebit_pixel_format format;
  samebit_yuv_encoding encoding;
  int32_t width;
  int32_t height;
  const uint8_t* pixels;
  size_t pixels_size;     ///< The bytes at `pixels`. It has no default.
  size_t stride;          ///< Bytes from a row to the next. 0: rows have no gaps.
  const uint8_t* chroma;  ///< Of NV12 and NV21. NULL: it is in `pixels`, at height * stride.
  size_t chroma_size;
  size_t chroma_stride;  ///< 0: as `stride`.
} samebit_frame;

typedef struct samebit_rect {
  int32_t x, y, width, height;
} samebit_rect;

/// In pixels from a picture's top left corner, so the first pixel's centre is (0.5, 0.5).
typedef struct samebit_point {
  float x, y;
} samebit_point;

/// How a frame lies in an input: its `region` was scaled to `placed`. Either may reach beyond its picture.
typedef struct samebit_mapping {
  int32_t frame_width, frame_height;
  int32_t input_width, input_height;
  samebit_rect region;  ///< In the frame's pixels.
  samebit_rect placed;  ///< In the input's pixels.
} samebit_mapping;

/// These give NaNs for a null mapping.
SAMEBIT_API samebit_point samebit_mapping_to_frame(const samebit_mapping* mapping, samebit_point in_input);
SAMEBIT_API samebit_point samebit_mapping_to_input(const samebit_mapping* mapping, samebit_point in_frame);

/// What to do with a picture that does not have the input's size.
typedef int32_t samebit_fit;
enum {
  SAMEBIT_FIT_NONE = 0,               ///< Refuse it.
  SAMEBIT_FIT_STRETCH = 1,            ///< Change its proportions.
  SAMEBIT_FIT_CROP = 2,               ///< Scale it to cover the input, and keep the centre.
  SAMEBIT_FIT_LETTERBOX = 3,          ///< Scale it to lie within the input, and pad both sides.
  SAMEBIT_FIT_LETTERBOX_TOP_LEFT = 4  ///< The same, and pad at the right or the bottom.
};

typedef int32_t samebit_filter;
enum {
  SAMEBIT_FILTER_LINEAR = 0,     ///< OpenCV's INTER_LINEAR.
  SAMEBIT_FILTER_ANTIALIAS = 1,  ///< Pillow's BILINEAR.
  SAMEBIT_FILTER_AREA = 2,       ///< OpenCV's INTER_AREA.
  SAMEBIT_FILTER_NEAREST = 3     ///< The pixel under each centre.
};

typedef int32_t samebit_layout;
enum {
  /// For an input, the one that the file records or else that its shape shows. For maps, the one in which
  /// they have the input's proportions, if just one is.
  SAMEBIT_LAYOUT_AUTO = 0,
  SAMEBIT_LAYOUT_CHANNELS_FIRST = 1,
  SAMEBIT_LAYOUT_CHANNELS_LAST = 2
};

typedef int32_t samebit_channel_order;
enum {
  SAMEBIT_ORDER_AUTO = 0,  ///< The one that the file records, or else RGB.
  SAMEBIT_ORDER_RGB = 1,
  SAMEBIT_ORDER_BGR = 2
};

typedef struct samebit_frame_options {
  size_t size;
  samebit_fit fit;
  samebit_filter filter;
  uint8_t padding[3];  ///< Red, green and blue, before normalisation.
  /// For the input's dynamic extents. 0: what keeps the picture's proportions, or else the picture's own.
  int32_t width;
  int32_t height;
  samebit_isa isa;
  // Each of the rest that is set takes the place of what the file records, as a samebit_image_format. A float
  // input needs a mean or a std from one or the other.
  samebit_channel_order order;
  samebit_layout layout;
  size_t channels;  ///< Of `mean` and `std`: 1 for all channels alike, or the input's.
  const float* mean;
  const float* std;
} samebit_frame_options;

/// Turns frames into tensors for one input of a model, which it may outlive. Use it from one thread at a
/// time.
typedef struct samebit_preprocessor samebit_preprocessor;

SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_preprocessor_create(const samebit_model* model,
                                                                         size_t input,
                                                                         const samebit_frame_options* options,
                                                                         samebit_preprocessor** preprocessor);
SAMEBIT_API void samebit_preprocessor_free(samebit_preprocessor* preprocessor);

/// Fits `region`, or the whole frame for NULL. What lies outside the frame is padding. The tensor stays valid
/// until the next call, and `mapping` may be NULL. Allocates only for sizes that need more memory than those
/// before.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_preprocessor_prepare(samebit_preprocessor* preprocessor,
                                                                          const samebit_frame* frame,
                                                                          const samebit_rect* region,
                                                                          samebit_tensor* tensor,
                                                                          samebit_mapping* mapping);

// Results

/// Where a map's cells lie in the input.
typedef int32_t samebit_alignment;
enum {
  SAMEBIT_ALIGN_CENTRES = 0,  ///< They tile it.
  SAMEBIT_ALIGN_CORNERS = 1,  ///< The first and the last lie on its first and last pixels.
  SAMEBIT_ALIGN_ORIGIN = 2  ///< Cell i lies on pixel i * stride, where the stride is the ratio of the sizes.
};

/// What turns the output's numbers into probabilities.
typedef int32_t samebit_activation;
enum {
  SAMEBIT_ACTIVATION_NONE = 0,
  SAMEBIT_ACTIVATION_SIGMOID = 1,
  SAMEBIT_ACTIVATION_SOFTMAX = 2  ///< Over the channels for a mask or values; cells or bins for keypoints.
};

/// How a keypoint moves from its best cell, along each axis, by the two cells beside it.
typedef int32_t samebit_refinement;
enum {
  SAMEBIT_REFINE_GAUSSIAN = 0,  ///< To the top of their Gaussian; of their parabola, if one is not positive.
  SAMEBIT_REFINE_QUARTER = 1,   ///< A quarter of a cell towards the higher.
  SAMEBIT_REFINE_NONE = 2
};

typedef int32_t samebit_unit;
enum {
  SAMEBIT_UNIT_PIXELS = 0,     ///< Of the input.
  SAMEBIT_UNIT_FRACTIONS = 1,  ///< Of the input's width and height.
  SAMEBIT_UNIT_CELLS = 2       ///< Of the heatmaps, so only for offsets.
};

/// An output of any type, read as a stack of maps: [1, C, H, W] or [1, H, W, C], either without its 1, or
/// [H, W].
typedef struct samebit_maps {
  size_t size;
  samebit_layout layout;
  samebit_alignment alignment;
  samebit_activation activation;
  int32_t first;  ///< The channels to use, which are then numbered from 0.
  int32_t count;  ///< 0: all from `first` on.
  samebit_tensor tensor;
} samebit_maps;

/// Maps of the heatmaps' size and layout, which say how far each keypoint is from its best cell. From `first`
/// on there are two channels for each keypoint, or just two that serve them all.
typedef struct samebit_offsets {
  size_t size;
  int32_t first;
  int32_t y_first;
  int32_t paired;  ///< Each keypoint's two channels are adjacent. 0: all of one axis come first.
  samebit_unit unit;
  float scale;    ///< Units in an offset of 1. 0: 1.
  int32_t logit;  ///< The maps hold the sigmoids of the offsets.
  samebit_tensor tensor;
} samebit_offsets;

/// For each keypoint, a row of bins across the input's width and one down its height: [..., K, bins].
typedef struct samebit_simcc {
  size_t size;
  samebit_activation activation;
  samebit_refinement refinement;
  samebit_tensor x;
  samebit_tensor y;
} samebit_simcc;

/// An output that lists the keypoints themselves, each starting with its two coordinates.
typedef struct samebit_coordinates {
  size_t size;
  int32_t point_size;  ///< Numbers for each keypoint. 0: the last extent, if that is from 2 to 5.
  int32_t y_first;
  int32_t score;  ///< Its position among those numbers. 0: there is none, and every score is 1.
  samebit_unit unit;
  samebit_activation activation;  ///< Of the score.
  samebit_tensor tensor;
} samebit_coordinates;

/// A point in the frame, or outside it, and its score after the activation.
typedef struct samebit_keypoint {
  float x, y, score;
} samebit_keypoint;

/// Holds the memory for results. A map is valid until it decodes the next map of any kind, and keypoints
/// until the next keypoints. It allocates only for sizes that need more than those before. Use it from one
/// thread at a time.
typedef struct samebit_decoder samebit_decoder;

SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_decoder_create(samebit_isa isa,
                                                                    samebit_decoder** decoder);
SAMEBIT_API void samebit_decoder_free(samebit_decoder* decoder);

// These three give frame_height rows of frame_width elements. The maps are interpolated linearly before
// anything else, and a pixel that the model did not see gets `outside`, or 0.

/// The best of up to 256 channels. One channel of integers holds labels already, and gives the nearest.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_decode_labels(samebit_decoder* decoder,
                                                                   const samebit_mapping* mapping,
                                                                   const samebit_maps* maps, uint8_t outside,
                                                                   const uint8_t** labels);
/// 255 where the channel is above the threshold, else 0. For a null one, its probability as 0..255; logits
/// with no activation are then refused.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_decode_mask(samebit_decoder* decoder,
                                                                 const samebit_mapping* mapping,
                                                                 const samebit_maps* maps, int32_t channel,
                                                                 const float* threshold,
                                                                 const uint8_t** mask);
/// The channel's numbers, as for a depth map.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_decode_values(samebit_decoder* decoder,
                                                                   const samebit_mapping* mapping,
                                                                   const samebit_maps* maps, int32_t channel,
                                                                   float outside, const float** values);

/// One keypoint for each channel, at its peak.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_decode_heatmaps(
    samebit_decoder* decoder, const samebit_mapping* mapping, const samebit_maps* maps,
    samebit_refinement refinement, const samebit_keypoint** keypoints, size_t* count);
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_decode_offsets(
    samebit_decoder* decoder, const samebit_mapping* mapping, const samebit_maps* heatmaps,
    const samebit_offsets* offsets, const samebit_keypoint** keypoints, size_t* count);
/// A keypoint's score is the lower of its two rows' scores.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_decode_simcc(samebit_decoder* decoder,
                                                                  const samebit_mapping* mapping,
                                                                  const samebit_simcc* simcc,
                                                                  const samebit_keypoint** keypoints,
                                                                  size_t* count);
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_decode_coordinates(
    samebit_decoder* decoder, const samebit_mapping* mapping, const samebit_coordinates* coordinates,
    const samebit_keypoint** keypoints, size_t* count);

#ifdef __cplusplus
}
#endif

#endif
