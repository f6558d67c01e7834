#include <algorithm>
#include <array>

#include "runtime/cpu/loop_fusion.hpp"

namespace samebit::cpu {
namespace {

/// Whether each row is one pixel, and depends on no other row.
bool has_pixel_rows(const Step& step) {
  return step.by_rows && !step.reach &&
         std::all_of(step.ports.begin(), step.ports.end(), [](const Port& port) { return port.width == 1; });
}

/// Makes each row of the step out of `group` of its present ones. Its kernel still sees those.
void group_rows(Step& step, int64_t group) {
  for (Port& port : step.ports) {
    port.rows /= group;
    port.width = group;
    port.pixel_stride = port.row_stride;
    port.row_stride *= group;
  }
  step.min_rows = divide_up(step.min_rows, group);
  step.run = [group, ports = step.ports.size(), run = std::move(step.run)](const Work& work) {
    std::array<Image, Step::kMaxPorts> images;
    for (size_t i = 0; i < ports; ++i) {
      images[i] = work.images[i];
      images[i].row_stride /= group;
      if (images[i].ring != kernels::kNoRing) images[i].ring *= group;
    }
    Work finer = work;
    finer.images = images.data();
    finer.rows = {work.rows.begin * group, work.rows.end * group};
    run(finer);
  };
}

}  // namespace

void align_rows(Plan& plan) {
  std::vector<size_t> row_bytes(plan.storages.size());  // The longest that a step cuts each storage into.
  const auto visit = [&](Step& step) {
    const auto bytes_of = [&](const Port& port) {
      return tiling_row_bytes(step, port, plan.storages[port.storage]);
    };
    for (const Port& port : step.ports) {
      const size_t own = bytes_of(port);
      if (!has_pixel_rows(step) || own == 0 || row_bytes[port.storage] % own != 0) continue;
      const auto group = static_cast<int64_t>(row_bytes[port.storage] / own);
      // A step that cut the storage into a few huge rows would leave too little to share out.
      constexpr int64_t kMinRows = 16;
      if (group > 1 && step.rows() % group == 0 && step.rows() / group >= kMinRows) group_rows(step, group);
    }
    for (const Port& port : step.ports) {
      if (step.by_rows && port.width > 1)
        row_bytes[port.storage] = std::max(row_bytes[port.storage], bytes_of(port));
    }
  };
  std::for_each(plan.steps.begin(), plan.steps.end(), visit);
  std::for_each(plan.steps.rbegin(), plan.steps.rend(), visit);
}

}  // namespace samebit::cpu
