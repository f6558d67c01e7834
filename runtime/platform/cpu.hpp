#pragma once

#include <cstddef>

namespace samebit {

/// What both the processor and the operating system support.
bool cpu_has_avx2();
bool cpu_has_avx_vnni();
bool cpu_has_avx512();
bool cpu_has_avx512_vnni();
/// The half-precision arithmetic of ARMv8.2.
bool cpu_has_neon_half();
bool cpu_has_neon_dotprod();
bool cpu_has_neon_i8mm();

/// The cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores();

/// Maps the pages of memory that is about to be written, all at once, which is quicker than a fault for each.
void prefault(void* memory, size_t bytes);

/// Waits for a moment in a spin loop.
void relax();

}  // namespace samebit
