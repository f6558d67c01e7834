// The linker takes this in place of the C library's, which has to emulate too, and takes longer.

#include <cmath>

#include "runtime/platform/soft_fma.hpp"

extern "C" float fmaf(float a, float b, float c) { return samebit::soft_fma<double>(a, b, c); }
