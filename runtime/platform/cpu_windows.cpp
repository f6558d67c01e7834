#include "runtime/platform/cpu.hpp"

#include "runtime/platform/threads.hpp"

namespace samebit {

int usable_cores() { return pool_cores(); }

// Windows can do this only for pages that are in a file.
void prefault(void* /*memory*/, size_t /*bytes*/) {}

}  // namespace samebit
