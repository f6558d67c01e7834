#include "runtime/platform/float_mode.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace samebit {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kDefaultMode = 0x1F80;  // MXCSR with every exception masked
uint64_t get_mode() { return _mm_getcsr(); }
void set_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kDefaultMode = 0;
uint64_t get_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t kDefaultMode = FE_TONEAREST;
uint64_t get_mode() { return static_cast<uint64_t>(std::fegetround()); }
void set_mode(uint64_t mode) { std::fesetround(static_cast<int>(mode)); }
#endif

}  // namespace

DefaultFloatMode::DefaultFloatMode() : saved_(get_mode()) { set_mode(kDefaultMode); }

DefaultFloatMode::~DefaultFloatMode() { set_mode(saved_); }

}  // namespace samebit
