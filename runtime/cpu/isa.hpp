#pragma once

#include "kernels/kernels.hpp"
#include "samebit/session.hpp"

namespace samebit {

/// Resolves kAuto, and fails on an instruction set that is not available.
Isa choose_isa(Isa wanted);

/// For a result of `choose_isa`. The references use none, and get the scalar ones.
const kernels::Kernels& kernels_for(Isa isa);

}  // namespace samebit
