#pragma once

#include "gpu/linker.hpp"
#include "gpu/plan.hpp"

namespace samebit::gpu {

/// All that a pipeline is compiled from. It holds no extent or stride, so layers and input shapes share them.
struct Shader {
  bool is_exact = true;
  bool uses_fma_extension = false;
  std::vector<std::pair<uint32_t, uint32_t>> constants;  ///< Ids and values.
  std::vector<Hook> hooks;

  auto operator<=>(const Shader&) const = default;
};

Shader shader_of(const Dispatch& dispatch, std::span<const Storage> storages, const Traits& traits,
                 const Arithmetic& arithmetic);

}  // namespace samebit::gpu
