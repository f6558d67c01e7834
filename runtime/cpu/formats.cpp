// Chooses how the storages of fp16 numbers hold them, and converts around the kernels that take another form.

#include <algorithm>
#include <array>

#include "runtime/cpu/plan.hpp"

namespace samebit::cpu {
namespace {

/// A ring never leaves the cache, so it takes 16 bits only where that slows no reader.
std::vector<Format> choose(const Plan& plan) {
  struct Needs {
    bool floats_in_place = false, prefers_floats = false, halves = false;
  };
  std::vector<Needs> needs(plan.storages.size());
  for (const Step& step : plan.steps) {
    for (int index = 0; index < std::ssize(step.ports); ++index) {
      const Access access = step.ports[index].access;
      Needs& of_storage = needs[step.ports[index].storage];
      of_storage.floats_in_place |= access == Access::kFloats && !step.by_rows;
      of_storage.prefers_floats |= index >= step.writes && access != Access::kAny;
      of_storage.halves |= access == Access::kHalves;
    }
  }
  std::vector<Format> formats(needs.size());
  for (size_t i = 0; i < needs.size(); ++i) {
    const Storage& storage = plan.storages[i];
    const bool narrows =
        storage.kind == Storage::Kind::kArena ||
        (storage.kind == Storage::Kind::kRing && (needs[i].halves || !needs[i].prefers_floats));
    switch (storage.rounds_to) {
      case StorageType::kFloat32: formats[i] = Format::kFloat; break;
      case StorageType::kFloat16:
        formats[i] = narrows && !needs[i].floats_in_place ? Format::kHalf : Format::kRounded;
        break;
    }
  }
  return formats;
}

bool needs_staging(const Step& step, int index) {
  const Port& port = step.ports[index];
  switch (port.access) {
    case Access::kFloats: {
      const bool only_reads_floats = index >= step.writes && port.format == Format::kRounded;
      return port.format != Format::kFloat && !only_reads_floats;
    }
    case Access::kHalves: return port.format != Format::kHalf;
    case Access::kConverts:
    case Access::kAny: return false;
  }
  __builtin_unreachable();
}

/// Runs a step a few rows at a time, with copies in scratch memory standing in for some of its ports.
class StagedStep {
 public:
  StagedStep(const Step& step, std::span<const int> ports, const kernels::Kernels& kernels)
      : run_(step.run),
        reach_(step.reach),
        ports_(step.ports.size()),
        convert_(kernels.convert),
        scratch_bytes_(round_up(static_cast<int64_t>(step.scratch_bytes), kAlignment)) {
    choose_height(step, ports);
    for (const int index : ports) {
      const Port& port = step.ports[index];
      int64_t rows = std::min(tallest(), step.rows());
      if (index == 1 && reach_) {
        rows = 0;
        for (int64_t y = 0; y < step.rows(); ++y)
          rows = std::max(rows, rows_of(index, port, {y, std::min(y + tallest(), step.rows())}).size());
      }
      copies_.push_back({index, port, scratch_bytes_});
      scratch_bytes_ +=
          round_up(spaced_pixels(port, rows) * port.channels * int64_t{sizeof(float)}, kAlignment);
    }
  }

  size_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(const Work& work) const {
    std::array<Image, Step::kMaxPorts> images;
    std::copy_n(work.images, ports_, images.begin());
    for (Range rows{0, work.rows.begin}; rows.end < work.rows.end;) {
      rows = {rows.end, work.rows.end - rows.end <= tallest() ? work.rows.end : rows.end + height_};
      for (const Copy& copy : copies_) {
        const Range needed = rows_of(copy.index, copy.port, rows);
        images[copy.index] = stand_in(copy, work, needed);
        if (copy.index > 0) convert(images[copy.index], work.images[copy.index], copy.port, needed);
      }
      run_({images.data(), rows, work.parts, work.scratch, work.lookahead});
      if (copies_[0].index == 0) convert(work.images[0], images[0], copies_[0].port, rows);
    }
  }

 private:
  struct Copy {
    int index;
    Port port;
    int64_t offset;  ///< Into the scratch.
  };

  /// The copies stay in L1 if they can, but must repay reading the weights and the halo once more.
  void choose_height(const Step& step, std::span<const int> ports) {
    constexpr int64_t kLeastBytes = 16 << 10;
    constexpr int64_t kMostBytes = 192 << 10;
    int64_t floats = 0;
    for (const int index : ports)
      floats += step.ports[index].rows * step.ports[index].width * step.ports[index].channels;
    const int64_t row_bytes = divide_up(floats, step.rows()) * int64_t{sizeof(float)};
    const int64_t bytes = std::clamp(2 * static_cast<int64_t>(step.weight_bytes), kLeastBytes, kMostBytes);
    const int64_t halo = reach_ ? reach_({0, 1}).size() * step.rows() / step.ports[1].rows : 0;
    height_ = round_up(std::max({bytes / std::max<int64_t>(row_bytes, 1), 2 * halo, 2 * step.min_rows}),
                       step.min_rows);
  }

  /// The last rows join those before them, rather than make a short call.
  int64_t tallest() const { return height_ + height_ / 2; }

  Range rows_of(int index, const Port& port, Range rows) const {
    if (index == 1 && reach_) rows = reach_(rows);
    const int64_t begin = std::clamp<int64_t>(rows.begin, 0, port.rows);
    return {begin, std::clamp<int64_t>(rows.end, begin, port.rows)};
  }

  /// Planes start an odd number of cache lines apart, which spreads them over the cache's sets.
  static int64_t spaced_pixels(const Port& port, int64_t rows) {
    const int64_t pixels = rows * port.width;
    return port.channel_stride == 1 ? pixels : round_up(pixels, kernels::kMaxLanes) | kernels::kMaxLanes;
  }

  /// An image of which only `rows` exist. A result that only needs rounding stays where it is.
  static Image stand_in(const Copy& copy, const Work& work, Range rows) {
    Image image = work.images[copy.index];
    if (copy.index == 0 && image.format == Format::kRounded) {
      image.format = Format::kFloat;
      return image;
    }
    const kernels::Line dense =
        image.line(0).dense_like(nullptr, spaced_pixels(copy.port, rows.size()), copy.port.channels);
    image = {nullptr, copy.port.width * dense.pixel_stride, dense.pixel_stride, dense.channel_stride};
    if (copy.port.access == Access::kHalves) image.format = Format::kHalf;
    // Row 0 may lie before the scratch, so its address is worked out as a number.
    const uintptr_t first = reinterpret_cast<uintptr_t>(work.scratch) + copy.offset;
    image.data = reinterpret_cast<void*>(
        first - rows.begin * image.row_stride * bytes_of(image.format));  // NOLINT(performance-no-int-to-ptr)
    return image;
  }

  void convert(const Image& to, const Image& from, const Port& port, Range rows) const {
    for (int64_t y = rows.begin, end = 0; y < rows.end; y = end) {
      end = to.line_end(y, from.line_end(y, rows.end, port.width), port.width);
      convert_(to.line(y), from.line(y), (end - y) * port.width, port.channels);
    }
  }

  std::function<void(const Work&)> run_;
  std::function<Range(Range)> reach_;
  size_t ports_;
  decltype(kernels::Kernels::convert) convert_;
  int64_t scratch_bytes_;
  int64_t height_ = 1;
  std::vector<Copy> copies_;  ///< In the order of the ports.
};

}  // namespace

void choose_formats(Plan& plan, const kernels::Kernels& kernels) {
  const std::vector<Format> formats = choose(plan);
  for (size_t i = 0; i < formats.size(); ++i) plan.storages[i].bytes /= sizeof(float) / bytes_of(formats[i]);
  for (Step& step : plan.steps) {
    for (Port& port : step.ports) {
      if (formats[port.storage] == Format::kFloat) continue;
      port.format = formats[port.storage];
      port.element_bytes = bytes_of(port.format);
    }
    // Numbers that are rounded already need not be rounded again.
    if (step.only_selects && step.ports[0].format == Format::kRounded &&
        step.ports[1].format != Format::kFloat)
      step.ports[0].format = Format::kFloat;
    std::vector<int> staged;
    for (int index = 0; index < std::ssize(step.ports); ++index) {
      if (needs_staging(step, index)) staged.push_back(index);
    }
    if (staged.empty()) continue;
    StagedStep wrapper(step, staged, kernels);
    step.scratch_bytes = wrapper.scratch_bytes();
    step.run = std::move(wrapper);
  }
}

}  // namespace samebit::cpu
