#pragma once

#include <algorithm>

#include "converter/writer/writer.hpp"
#include "runtime/format/reader.hpp"
#include "runtime/primitives/infer.hpp"
#include "tests/fuzz/target.hpp"

namespace samebit::fuzz {

/// Unless `convert` refuses to give a graph, that graph's file must load.
template <class Convert>
void read_back(const Convert& convert) {
  const ResourceLimits resource_limits(kLimits);
  const LimitScope scope(resource_limits);
  const auto written = unless_refused([&] { return write_graph(convert()); });
  if (!written) return;
  const auto facts = capture([&] {
    const std::shared_ptr<std::byte> file = allocate_aligned(written->size());
    std::copy(written->begin(), written->end(), file.get());
    return infer_graph(read_graph({file.get(), written->size()}, file));
  });
  if (!facts && facts.error().code != ErrorCode::kLimit)
    report_fault("the converter wrote a file that does not load: " + facts.error().message);
}

}  // namespace samebit::fuzz
