#pragma once

#include <functional>
#include <vector>

#include "kernels/kernels.hpp"
#include "runtime/base/tensor.hpp"
#include "runtime/graph/precision.hpp"

/// How the CPU runs some layers at fixed shapes. Lowering makes the storages and steps, scheduling groups
/// the steps into loops, and the memory plan places the storages. Nothing decided here changes a bit.
namespace samebit::cpu {

using kernels::divide_up;
using kernels::Format;
using kernels::Image;
using kernels::Range;
using kernels::round_up;

struct Storage {
  enum class Kind : uint8_t {
    kArena,
    kRing,  ///< A few rows in each thread's own memory.
    kConstant,
    kInput,
    kOutput,
  };
  Kind kind = Kind::kArena;
  size_t bytes = 0;
  size_t place = 0;  ///< The offset of an arena or ring storage, or the index of an input or output.
  int64_t ring = kernels::kNoRing;
  Tensor constant;
  /// What float32 numbers are rounded to as they are written. It is sized for 32 bits each until the formats
  /// are chosen.
  StorageType rounds_to = StorageType::kFloat32;
  /// Whether a ReLU or the like writes it, so that many of its numbers may be zero.
  bool is_rectified = false;
};

inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

inline Range whole_tiles(Range rows, int64_t tile) {
  return {floor_divide(rows.begin, tile) * tile, floor_divide(rows.end + tile - 1, tile) * tile};
}

/// Which formats a kernel takes at a port. It is given a converted copy of the rows in any other.
enum class Access : uint8_t {
  kFloats,    ///< And it does not round. A step that writes so to a rounded storage has whole rows as its
              ///< tasks.
  kConverts,  ///< Any, but kHalf takes longer to read.
  kAny,       ///< In registers.
  kHalves,
};

/// How a step sees a tensor: as a batch of images.
struct Port {
  int storage = -1;
  int64_t element_bytes = 4;
  int64_t offset = 0;  ///< In elements, as are all strides.
  Shape batch_strides;
  int64_t rows = 1, width = 1, channels = 1;
  int64_t row_stride = 0, pixel_stride = 0, channel_stride = 0;
  Access access = Access::kFloats;
  Format format = Format::kFloat;
};

/// The share of a step that one call does: some rows and parts of one image of the batch.
struct Work {
  const Image* images;  ///< One per port.
  Range rows;
  Range parts;
  std::byte* scratch;
  kernels::Lookahead* lookahead;
};

/// One kernel over one result.
struct Step {
  static constexpr int kMaxPorts = 16;

  const char* kernel = "";
  int layer = -1;
  std::vector<Port> ports;  ///< The written ones come first.
  int writes = 1;

  Shape batch;
  int64_t parts = 1;     ///< Independent pieces of each row, such as panels of channels.
  int64_t min_rows = 1;  ///< Fewer in one call would waste the kernel's tiles.
  int64_t row_tile = 1;  ///< It computes rows in aligned groups of this many, wanted or not.
  /// False where the ports do not say what the step touches, so that it cannot share a loop.
  bool by_rows = true;
  /// The rows of port 1 that some rows of the result need. It never steps back, and goes on past the edges
  /// of the image. If null, as for every other port, they are the same rows.
  std::function<Range(Range)> reach;
  /// False if each share of the result's rows needs only the same share of port 1's.
  bool has_halo = false;
  /// Whether each result is one of port 1's elements, and so is rounded if they are.
  bool only_selects = false;
  std::function<void(const Work&)> run;

  double cycles = 0;              ///< A rough cost, with all data in cache.
  const void* weights = nullptr;  ///< If they are in one piece.
  size_t weight_bytes = 0;
  size_t scratch_bytes = 0;

  int64_t rows() const { return ports[0].rows; }

  /// One image of the batch, for a port whose storage starts at `data`.
  Image image_of(const Port& port, std::byte* data, int64_t image, int64_t ring = kernels::kNoRing) const {
    int64_t offset = port.offset;
    for (int axis = batch.rank() - 1; image > 0; image /= batch[axis--])
      offset += image % batch[axis] * port.batch_strides[axis];
    return {data + offset * port.element_bytes,
            port.row_stride,
            port.pixel_stride,
            port.channel_stride,
            ring,
            port.format};
  }
};

/// Consecutive steps that run band by band, with no barrier between them. A task is one band of one image,
/// for one slice of the parts.
struct ParallelLoop {
  int first_step = 0;
  int steps = 1;
  int64_t images = 1;
  int64_t bands = 1;
  int64_t slices = 1;
  /// The bands above the image, in which the early steps get ahead of the late ones by their halo.
  int64_t lead = 0;
  /// [lead + band][step]: all the rows that a band needs, including those that it shares with earlier ones.
  std::vector<Range> rows;

  /// Steps and ports whose tensors are too large to be in cache, so that each band prefetches the next one's.
  std::vector<std::pair<int, int>> cold_ports;

  Range rows_of(int64_t band, int step) const {
    return band < -lead ? Range{} : rows[(lead + band) * steps + step];
  }

  int64_t tasks() const { return images * slices * bands; }
};

struct Plan {
  std::vector<Storage> storages;
  std::vector<Step> steps;
  std::vector<ParallelLoop> loops;
  size_t cache_bytes = 0;  ///< Of one core's L2.
  size_t arena_bytes = 0;
  size_t ring_bytes = 0;  ///< Per thread, as is the scratch.
  size_t scratch_bytes = 0;
};

/// Drops the steps whose results nothing reads, and reorders independent ones so that large tensors are used
/// up soon after they are made.
void order_steps(Plan& plan);

/// Where a tensor is an image to some steps and a list of pixels to others, as in a vision transformer, gives
/// them all the image's rows, so that they can share a loop.
void align_rows(Plan& plan);

/// Groups the steps into loops, and turns storages that never leave one into rings.
void schedule(Plan& plan, int threads);

/// Puts rounded storages in 16 bits, and fits the steps to them.
void choose_formats(Plan& plan, const kernels::Kernels& kernels);

/// Places the arena and ring storages, so that those which are never alive together share memory.
void plan_memory(Plan& plan, int threads);

}  // namespace samebit::cpu
