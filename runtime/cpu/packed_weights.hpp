#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "kernels/kernels.hpp"
#include "runtime/base/tensor.hpp"
#include "runtime/platform/cpu.hpp"

namespace samebit::cpu {

/// A layer's weights in the order in which one instruction set's kernel reads them.
struct PackedWeights {
  std::vector<kernels::Panel> panels;
  std::shared_ptr<std::byte> memory;
  size_t bytes = 0;
  kernels::Format format;

  PackedWeights(std::vector<kernels::Panel> layout, int64_t floats,
                kernels::Format as = kernels::Format::kFloat)
      : panels(std::move(layout)),
        memory(allocate_aligned(floats * bytes_of(as))),
        bytes(floats * bytes_of(as)),
        format(as) {
    prefault(memory.get(), bytes);
  }
  int64_t count() const { return static_cast<int64_t>(bytes) / bytes_of(format); }
  PackedWeights converted(const kernels::Kernels& kernels, kernels::Format to) const {
    if (to == format) return *this;
    PackedWeights result(panels, count(), to);
    kernels.convert({result.data(), 0, 1, to}, {data(), 0, 1, format}, 1, count());
    return result;
  }
  float* data() const { return reinterpret_cast<float*>(memory.get()); }
};

}  // namespace samebit::cpu
