#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "runtime/base/failure.hpp"
#include "runtime/cpu/loop_fusion.hpp"
#include "runtime/cpu/plan.hpp"

namespace samebit::cpu {
namespace {

// The cost model is in cycles. It only has to rank groupings; a poor guess costs speed, never bits.
constexpr int kMostFusedSteps = 24;
constexpr double kBarrierCycles = 2500;
constexpr double kCallCycles = 250;
/// Per byte, to or from the shared cache, and memory.
constexpr double kSharedCacheCycles = 0.03;
constexpr double kMemoryCycles = 0.09;
/// Per byte of the rows on either side of the edge between two threads' shares, where a window crosses it.
/// The cores' prefetchers run over the edge, and take lines from each other.
constexpr double kEdgeCycles = 0.2;
constexpr int64_t kEdgeRows = 8;
constexpr double kWorthSparing = 8;

constexpr double kMinSharedCycles = 8000;
constexpr double kMinSharedBytes = 24 << 10;
/// A task that another core takes over brings its data along, so tasks are not made shorter than this.
constexpr double kTaskCycles = 40000;
/// Enough for a fast core to take over most of a slow core's share.
constexpr double kTasksPerThread = 6;
/// With this many of a kernel's preferred heights in each, bands of whole ones are even enough.
constexpr int64_t kUnitsForEvenBands = 8;

double port_bytes(const Step& step, const Port& port) {
  const auto extent = [](int64_t count, int64_t stride) {
    return stride == 0 ? 1.0 : static_cast<double>(count);
  };
  return static_cast<double>(step.batch.count() * port.element_bytes) * extent(port.rows, port.row_stride) *
         extent(port.width, port.pixel_stride) * extent(port.channels, port.channel_stride);
}

struct Choice {
  double cycles = std::numeric_limits<double>::infinity();
  int first = 0;
  int64_t band_rows = 0;
};

class Scheduler {
 public:
  Scheduler(Plan& plan, int threads)
      : plan_(plan), fusion_(plan), threads_(threads), cache_bytes_(static_cast<double>(plan.cache_bytes)) {}

  /// Finds the cheapest way to cut the steps into loops, by dynamic programming.
  void run() {
    const int count = static_cast<int>(plan_.steps.size());
    std::vector<Choice> best(count + 1);
    best[0].cycles = 0;
    for (int last = 0; last < count; ++last) {
      best[last + 1] = {best[last].cycles + lone_cycles(last), last};
      for (int first = last - 1; first >= 0 && last - first < kMostFusedSteps; --first) {
        if (!fusion_.select(first, last)) continue;
        Choice choice = fused_choice(first, last);
        if (choice.band_rows == 0) break;  // Nor will a longer fused loop fit.
        choice.cycles += best[first].cycles;
        if (choice.cycles < best[last + 1].cycles) best[last + 1] = choice;
      }
    }
    for (int end = count; end > 0; end = best[end].first) {
      const int first = best[end].first;
      plan_.loops.push_back(end - first == 1 ? lone_loop(first)
                                             : fused_loop(first, end - 1, best[end].band_rows));
    }
    std::reverse(plan_.loops.begin(), plan_.loops.end());
  }

 private:
  /// The cost of moving a whole tensor to or from wherever one of its size lives between loops.
  double traffic_cycles(const Step& step, const Port& port) const {
    const double bytes = port_bytes(step, port);
    const double share = bytes / threads_ / cache_bytes_;
    const bool fits_own_cache = share < 0.2;
    const bool fits_shared_cache = share * threads_ < 4;
    if (fits_own_cache) return bytes * (kSharedCacheCycles / (threads_ > 1 ? 1 : 10));
    return bytes * (fits_shared_cache ? kSharedCacheCycles : kMemoryCycles);
  }

  /// Whether an earlier port of the step, or of the few before it from `first` on, has the same elements.
  bool is_repeat(int first, int index, const Port& port) const {
    for (int earlier = std::max(first, index - 4); earlier <= index; ++earlier) {
      for (const Port& other : plan_.steps[earlier].ports) {
        if (&other == &port) return false;
        if (other.storage == port.storage && other.offset == port.offset) return true;
      }
    }
    return false;
  }

  /// The cost of reading a halo that other threads wrote.
  double edge_cycles(const Step& step) const {
    if (!step.has_halo || threads_ <= step.batch.count()) return 0;
    const Port& input = step.ports[1];
    const double share = static_cast<double>(kEdgeRows * threads_) / static_cast<double>(input.rows);
    return kEdgeCycles * port_bytes(step, input) * std::min(share, 1.0);
  }

  double barrier_cycles() const { return threads_ > 1 ? kBarrierCycles * threads_ : 0; }

  double lone_cycles(int index) const {
    const Step& step = plan_.steps[index];
    double cycles = step.cycles + barrier_cycles() + edge_cycles(step);
    for (const Port& port : step.ports)
      cycles += is_repeat(index, index, port) ? 0 : traffic_cycles(step, port);
    return cycles;
  }

  /// The cache that a band in the middle of the image needs. Leaves its rows in `needed_` and `progress_`.
  double footprint(int first, int last, int64_t band_rows) {
    const int64_t rows = plan_.steps[last].rows();
    const int64_t begin = (rows - band_rows) / 2;
    fusion_.trace({begin, begin + band_rows}, needed_);
    double bytes = 0;
    for (int index = first; index <= last; ++index) {
      const Step& step = plan_.steps[index];
      const int64_t end = needed_[index - first].end;
      progress_[index - first] = {end - round_up(divide_up(step.rows() * band_rows, rows), step.row_tile),
                                  end};
      bytes += static_cast<double>(step.weight_bytes) + static_cast<double>(step.scratch_bytes) / 2;
      for (const Port& port : step.ports) {
        if (fusion_.is_ring(port.storage)) continue;
        bytes += port_bytes(step, port) * static_cast<double>(band_rows) /
                 static_cast<double>(rows * step.batch.count());
      }
    }
    fusion_.measure_rings(progress_);
    for (const int ring : fusion_.rings())
      bytes += static_cast<double>(fusion_.row_bytes(ring) * fusion_.ring_rows(ring));
    return bytes;
  }

  /// The height of the bands, or 0 if the fused loop cannot be cut into useful ones.
  int64_t choose_band_rows(int first, int last, int64_t threads_per_image) {
    const int64_t rows = plan_.steps[last].rows();
    int64_t unit = 1;
    int64_t tile = 1;
    for (const Step& step : std::span(plan_.steps).subspan(first, last - first + 1)) {
      unit = std::max(unit, divide_up(step.min_rows * rows, step.rows()));
      // Whole tiles must not reach past the band, where a shared tensor may not be written yet.
      if (step.rows() % rows != 0) continue;
      tile = std::min(std::lcm(tile, step.row_tile / std::gcd(step.row_tile, step.rows() / rows)), rows);
    }
    unit = round_up(unit, tile);
    const int64_t share = round_up(divide_up(rows, std::max<int64_t>(threads_per_image, 2)), tile);
    const bool starves_kernels = share * (threads_per_image > 1 ? 3 : 1) < unit;
    if (share >= rows || starves_kernels) return 0;
    unit = std::min(unit, share);
    const double smallest = footprint(first, last, unit);
    // Bands that outgrow the cache are still worth having in place of far larger tensors, as in attention.
    double spared = 0;
    for (const int ring : fusion_.rings())
      spared = std::max(spared, static_cast<double>(plan_.storages[ring].bytes));
    if (smallest > std::max(4 * cache_bytes_, spared / kWorthSparing)) return 0;

    // The footprint grows about linearly with the band. Aim at half the cache, to leave room for conflicts.
    const double growth = std::max(footprint(first, last, 2 * unit) - smallest, 1.0);
    const auto fitting = static_cast<int64_t>(1 + (cache_bytes_ / 2 - smallest) / growth);
    const int64_t band_rows = unit * std::max<int64_t>(fitting, 1);
    if (band_rows + unit > share) return share;
    const int64_t bands = round_up(divide_up(rows, band_rows), threads_per_image);
    const bool has_many_units = rows / unit >= kUnitsForEvenBands * threads_per_image;
    return round_up(divide_up(rows, bands), has_many_units ? unit : tile);
  }

  Choice fused_choice(int first, int last) {
    const Step& end = plan_.steps[last];
    const int64_t rows = end.rows();
    const int64_t threads_per_image = divide_up(threads_, end.batch.count());
    const int64_t band_rows = choose_band_rows(first, last, threads_per_image);
    if (band_rows == 0) return {};
    const auto calls = static_cast<double>(divide_up(rows, band_rows) * end.batch.count());
    const double spill_cycles =
        kSharedCacheCycles * std::clamp(footprint(first, last, band_rows) / cache_bytes_ - 0.7, 0.0, 1.0);

    double cycles = barrier_cycles();
    for (int index = first; index <= last; ++index) {
      const Step& step = plan_.steps[index];
      const int64_t halo =
          std::max<int64_t>(needed_[index - first].size() - progress_[index - first].size(), 0);
      cycles += step.cycles *
                (1 + static_cast<double>(halo * (threads_per_image - 1)) / static_cast<double>(step.rows()));
      if (step.has_halo && !fusion_.is_ring(step.ports[1].storage)) cycles += edge_cycles(step);
      cycles += calls * (kCallCycles + spill_cycles * static_cast<double>(step.weight_bytes));
      for (const Port& port : step.ports) {
        const bool is_cached = fusion_.is_ring(port.storage) || is_repeat(first, index, port);
        cycles += is_cached ? spill_cycles * port_bytes(step, port) : traffic_cycles(step, port);
      }
    }
    // The threads finish together only if the bands share out evenly.
    const int64_t longest =
        std::min(rows, divide_up(divide_up(rows, band_rows), threads_per_image) * band_rows);
    return {cycles * static_cast<double>(longest * threads_per_image) / static_cast<double>(rows), first,
            band_rows};
  }

  ParallelLoop fused_loop(int first, int last, int64_t band_rows) {
    fusion_.select(first, last);
    const Step& end = plan_.steps[last];
    ParallelLoop loop{first, last - first + 1, end.batch.count(), divide_up(end.rows(), band_rows)};
    const std::span<Range> needed(needed_.data(), loop.steps);
    const auto trace = [&](int64_t band) {
      fusion_.trace({band * band_rows, std::min(end.rows(), (band + 1) * band_rows)}, needed);
      return std::any_of(needed.begin(), needed.end(), [](Range range) { return range.end > 0; });
    };
    while (loop.lead < loop.bands && trace(-loop.lead - 1)) ++loop.lead;

    for (const int ring : fusion_.rings()) plan_.storages[ring].ring = 1;
    for (int64_t band = -loop.lead; band < loop.bands; ++band) {
      trace(band);
      for (int i = 0; i < loop.steps; ++i) {
        const int64_t rows = plan_.steps[first + i].rows();
        loop.rows.push_back(
            {std::clamp<int64_t>(needed[i].begin, 0, rows), std::clamp<int64_t>(needed[i].end, 0, rows)});
        progress_[i] = {loop.rows_of(band - 1, i).end, loop.rows.back().end};
      }
      if (!fusion_.stays_in_band(std::span(loop.rows).last(loop.steps)))
        fail(ErrorCode::kInternal, "a band of ", band_rows, " rows reads those of another");
      fusion_.measure_rings(progress_);
      for (const int ring : fusion_.rings())
        plan_.storages[ring].ring = std::max(plan_.storages[ring].ring, fusion_.ring_rows(ring));
    }
    for (const int ring : fusion_.rings()) {
      Storage& storage = plan_.storages[ring];
      storage.kind = Storage::Kind::kRing;
      storage.bytes = fusion_.row_bytes(ring) * storage.ring;
    }
    find_cold_ports(loop);
    return loop;
  }

  void find_cold_ports(ParallelLoop& loop) const {
    constexpr int64_t kMaxPlanes = 4;
    std::vector<int> seen;  // The first step that uses a storage is the furthest down the image.
    for (int i = 0; i < loop.steps; ++i) {
      const Step& step = plan_.steps[loop.first_step + i];
      for (int index = 0; index < std::ssize(step.ports); ++index) {
        const Port& port = step.ports[index];
        const Storage& storage = plan_.storages[port.storage];
        const bool has_dense_rows = port.row_stride > 0 && port.row_stride <= 4 * port.width * port.channels;
        const bool has_few_planes = port.channel_stride <= port.row_stride || port.channels <= kMaxPlanes;
        const bool is_cached =
            storage.kind == Storage::Kind::kRing || static_cast<double>(storage.bytes) < cache_bytes_ / 4;
        const bool is_seen = std::count(seen.begin(), seen.end(), port.storage) > 0;
        if (!has_dense_rows || !has_few_planes || is_cached || is_seen) continue;
        seen.push_back(port.storage);
        loop.cold_ports.emplace_back(i, index);
      }
    }
  }

  ParallelLoop lone_loop(int index) const {
    const Step& step = plan_.steps[index];
    ParallelLoop loop{index, 1, step.batch.count()};
    // Even a short step is shared if its tensors are: fetching them from other cores would cost more.
    double bytes = 0;
    for (const Port& port : step.ports) bytes += port_bytes(step, port);
    const bool is_shared = threads_ > 1 && (step.cycles > kMinSharedCycles || bytes > kMinSharedBytes);
    const auto per_thread =
        static_cast<int64_t>(std::clamp(step.cycles / threads_ / kTaskCycles, 1.0, kTasksPerThread));
    const int64_t wanted = divide_up(is_shared ? threads_ * per_thread : 1, loop.images);
    const int64_t units = std::max<int64_t>(step.rows() / step.min_rows, splits_thinly(step) ? threads_ : 1);

    // Bands leave each row on the core that has it. But each band reads all the weights, so slices win where
    // those are much the larger.
    const bool is_mostly_weights = static_cast<double>(step.weight_bytes) > 4 * bytes;
    const bool splits_only_by_parts = step.min_rows >= step.rows() && step.parts >= threads_ && !step.weights;
    if (is_mostly_weights || splits_only_by_parts) {
      loop.slices = even_share(std::min(wanted, step.parts));
      loop.bands = even_share(std::min(wanted / loop.slices, units));
    } else {
      loop.bands = even_share(std::min(wanted, units));
      loop.slices = loop.bands % threads_ == 0 ? 1 : even_share(std::min(wanted / loop.bands, step.parts));
    }
    const bool has_many_units = units >= kUnitsForEvenBands * loop.bands;
    const bool is_long_pixel_list = step.ports[0].width == 1 && step.rows() / step.min_rows >= loop.bands;
    const int64_t granule =
        has_many_units || is_long_pixel_list ? step.min_rows : std::min(step.row_tile, step.rows());
    const auto edge = [&](int64_t band) {
      return band == loop.bands ? step.rows() : step.rows() / granule * band / loop.bands * granule;
    };
    for (int64_t band = 0; band < loop.bands; ++band) loop.rows.push_back({edge(band), edge(band + 1)});
    return loop;
  }

  /// Whether a band for each thread is tolerable, though it may be shorter than the kernel likes.
  bool splits_thinly(const Step& step) const {
    return step.rows() * 3 >= step.min_rows * threads_ && step.rows() >= step.row_tile * threads_;
  }

  /// Rounds a count of tasks down to one that the threads share evenly.
  int64_t even_share(int64_t tasks) const { return tasks > threads_ ? tasks / threads_ * threads_ : tasks; }

  Plan& plan_;
  LoopFusion fusion_;
  int threads_;
  double cache_bytes_;
  std::array<Range, kMostFusedSteps> needed_;
  std::array<Range, kMostFusedSteps> progress_;
};

}  // namespace

void schedule(Plan& plan, int threads) { Scheduler(plan, threads).run(); }

}  // namespace samebit::cpu
