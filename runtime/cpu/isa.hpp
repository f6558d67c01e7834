#pragma once

#include <vector>

#include "kernels/kernels.hpp"
#include "samebit/session.hpp"

namespace samebit {

/// Resolves kAuto, and fails on an instruction set that is not available.
Isa choose_isa(Isa wanted);

/// For a result of `choose_isa`. The references use none, and get the scalar ones.
const kernels::Kernels& kernels_for(Isa isa);

/// The forms of the int8 kernel that this CPU can run with an instruction set that it has. The first is the
/// fastest, and is the one in `kernels_for`.
std::vector<const kernels::Int8Form*> int8_forms(Isa isa);
kernels::Kernels with_int8(kernels::Kernels table, const kernels::Int8Form& form);

}  // namespace samebit
