#pragma once

#include "tools/judge/budget.hpp"

/// What rounding and near-ties may do to an output of an fp32 model, which has no limit on its error: they
/// may change it a little throughout, or wholly in a few places. More than that ruins it.
namespace samebit::validation {

/// Of one sample's labels. It must have some.
Ruling rule_on_choices(const Measures& measures);

/// Of one sample's numbers.
Ruling rule_on_numbers(const Tensor& actual, const Tensor& reference, const Measures& measures);

}  // namespace samebit::validation
