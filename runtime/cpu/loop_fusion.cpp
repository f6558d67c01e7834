#include "runtime/cpu/loop_fusion.hpp"

#include <algorithm>

namespace samebit::cpu {
namespace {

Range hull(Range a, Range b) { return {std::min(a.begin, b.begin), std::max(a.end, b.end)}; }

Range rows_read(const Step& step, size_t port, Range rows) {
  return port == 1 && step.reach ? step.reach(rows) : rows;
}

}  // namespace

size_t tiling_row_bytes(const Step& step, const Port& port, const Storage& storage) {
  if (port.row_stride <= 0 || port.pixel_stride < 0 || port.channel_stride < 0) return 0;
  const int64_t last =
      port.offset + (port.width - 1) * port.pixel_stride + (port.channels - 1) * port.channel_stride;
  if (last >= port.row_stride) return 0;
  int64_t stride = port.rows * port.row_stride;
  for (int axis = step.batch.rank() - 1; axis >= 0; --axis) {
    if (step.batch[axis] > 1 && port.batch_strides[axis] != stride) return 0;
    stride *= step.batch[axis];
  }
  return static_cast<size_t>(stride * port.element_bytes) == storage.bytes
             ? port.row_stride * port.element_bytes
             : 0;
}

LoopFusion::LoopFusion(const Plan& plan) : plan_(plan), uses_(plan.storages.size()) {
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    row_bytes_.emplace_back();
    for (const Port& port : step.ports) {
      Use& use = uses_[port.storage];
      if (use.first_step < 0) use.first_step = index;
      use.last_step = index;
      row_bytes_.back().push_back(tiling_row_bytes(step, port, plan.storages[port.storage]));
    }
  }
}

LoopFusion::Use& LoopFusion::touch(const Step& step, int port, size_t row_bytes) {
  const int storage = step.ports[port].storage;
  Use& use = uses_[storage];
  if (use.visit != visit_) {
    use = {use.first_step, use.last_step, visit_, row_bytes};
    touched_.push_back(storage);
  }
  if (use.row_bytes != row_bytes) use.row_bytes = 0;
  ++use.ports;
  return use;
}

bool LoopFusion::select(int first, int last) {
  first_ = first;
  last_ = last;
  ++visit_;
  rings_.clear();
  touched_.clear();
  const Step& end = plan_.steps[last];
  for (int index = last; index >= first; --index) {
    const Step& step = plan_.steps[index];
    if (!step.by_rows || step.batch.count() != end.batch.count()) return false;

    const int storage = step.ports[0].storage;
    Use& written = touch(step, 0, row_bytes_[index][0]);
    const bool in_band = written.in_band && step.rows() % end.rows() == 0;
    if (written.ports > 1 && written.row_bytes == 0) return false;
    const bool stays_inside = written.is_read && written.first_step >= first && written.last_step <= last;
    if (plan_.storages[storage].kind == Storage::Kind::kArena && stays_inside && written.row_bytes > 0) {
      if (!written.ring) rings_.push_back(storage);
      written.ring = true;
    } else if (!in_band) {
      return false;
    }

    for (int port = 1; port < std::ssize(step.ports); ++port) {
      Use& read = touch(step, port, row_bytes_[index][port]);
      read.is_read = true;
      read.in_band = read.in_band && in_band && !(port == 1 && step.has_halo);
    }
  }
  // A ring's first writer may have been found before a port that does not fit it.
  return std::all_of(rings_.begin(), rings_.end(), [&](int storage) { return uses_[storage].row_bytes > 0; });
}

void LoopFusion::forget_needs() {
  for (const int storage : touched_) uses_[storage].needed = {INT64_MAX / 4, INT64_MIN / 4};
}

void LoopFusion::add_reads(const Step& step, Range rows) {
  for (size_t port = 1; port < step.ports.size(); ++port) {
    Use& use = uses_[step.ports[port].storage];
    if (use.ring) use.needed = hull(use.needed, rows_read(step, port, rows));
  }
}

void LoopFusion::trace(Range band, std::span<Range> rows) {
  forget_needs();
  for (int index = last_; index >= first_; --index) {
    const Step& step = plan_.steps[index];
    Use& written = uses_[step.ports[0].storage];
    const int64_t scale = step.rows() / plan_.steps[last_].rows();
    if (written.ring && step.row_tile > 1) written.needed = whole_tiles(written.needed, step.row_tile);
    rows[index - first_] = written.ring ? written.needed : Range{band.begin * scale, band.end * scale};
    add_reads(step, rows[index - first_]);
  }
}

bool LoopFusion::stays_in_band(std::span<const Range> rows) const {
  for (int writer = first_; writer < last_; ++writer) {
    const int storage = plan_.steps[writer].ports[0].storage;
    const Range written = rows[writer - first_];
    for (int reader = writer + 1; reader <= last_ && !is_ring(storage); ++reader) {
      const Step& step = plan_.steps[reader];
      for (size_t port = 1; port < step.ports.size(); ++port) {
        if (step.ports[port].storage != storage || rows[reader - first_].size() <= 0) continue;
        const Range read = rows_read(step, port, rows[reader - first_]);
        if (read.begin < written.begin || read.end > written.end) return false;
      }
    }
  }
  return true;
}

void LoopFusion::measure_rings(std::span<const Range> progress) {
  forget_needs();
  for (int index = first_; index <= last_; ++index) {
    const Step& step = plan_.steps[index];
    Use& written = uses_[step.ports[0].storage];
    written.needed = hull(written.needed, progress[index - first_]);
    add_reads(step, progress[index - first_]);
  }
}

}  // namespace samebit::cpu
