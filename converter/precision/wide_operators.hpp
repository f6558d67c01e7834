#pragma once

#include <span>

#include "converter/options/conversion.hpp"
#include "converter/precision/roles.hpp"

/// Operators that may overflow fp16 on the way to a result that fits it, such as a norm, which sums squares.
namespace samebit::precision {

/// Whether the layer is part of one that stays fp32 in every model.
bool is_in_wide_operator(const Layer& layer);

/// Gives their data layers the role kWideInside. `imported` has been through no pass.
void mark_wide_operators(const Graph& imported, const ConvertOptions& options, std::span<Role> roles);

}  // namespace samebit::precision
