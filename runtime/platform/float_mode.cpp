#include "runtime/platform/float_mode.hpp"

#include <optional>

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__) && !defined(__arm__)
#include <cfenv>
#endif

namespace samebit {
namespace {

#if defined(__x86_64__) && defined(__MINGW32__)
// MinGW's rint, ldexp and others compute on the x87, so its control word counts too. It is in the upper half.
constexpr uint64_t kDefaultMode = uint64_t{0x37F} << 32 | 0x1F80;
uint64_t get_mode() {
  uint16_t control = 0;
  asm volatile("fnstcw %0" : "=m"(control));
  return uint64_t{control} << 32 | _mm_getcsr();
}
void set_mode(uint64_t mode) {
  const auto control = static_cast<uint16_t>(mode >> 32);
  // A flag that was raised meanwhile would trap as soon as the caller's mode unmasks it.
  constexpr uint16_t kMasks = 0x3F;
  if ((control & kMasks) != kMasks) asm volatile("fnclex");
  asm volatile("fldcw %0" : : "m"(control));
  _mm_setcsr(static_cast<unsigned>(mode));
}
#elif defined(__x86_64__)
constexpr uint64_t kDefaultMode = 0x1F80;  // MXCSR with every exception masked
uint64_t get_mode() { return _mm_getcsr(); }
void set_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kDefaultMode = 0;  // FPCR, with FPSR's flags in the upper half
uint64_t get_mode() {
  uint64_t control = 0;
  uint64_t status = 0;
  asm volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(control), "=r"(status));
  return status << 32 | (control & UINT32_MAX);
}
void set_mode(uint64_t mode) {
  asm volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(mode & UINT32_MAX), "r"(mode >> 32));
}
#elif defined(__arm__)
constexpr uint64_t kDefaultMode = 0;  // FPSCR
uint64_t get_mode() {
  uint32_t mode = 0;
  asm volatile("vmrs %0, fpscr" : "=r"(mode));
  return mode;
}
void set_mode(uint64_t mode) { asm volatile("vmsr fpscr, %0" : : "r"(static_cast<uint32_t>(mode))); }
#else
constexpr uint64_t kDefaultMode = FE_TONEAREST;
uint64_t get_mode() { return static_cast<uint64_t>(std::fegetround()); }
void set_mode(uint64_t mode) { std::fesetround(static_cast<int>(mode)); }
#endif

thread_local std::optional<uint64_t> callers_mode;

}  // namespace

DefaultFloatMode::DefaultFloatMode() : saved_(get_mode()), outermost_(!callers_mode) {
  if (outermost_) callers_mode = saved_;
  set_mode(kDefaultMode);
}

DefaultFloatMode::~DefaultFloatMode() {
  if (outermost_) callers_mode.reset();
  set_mode(saved_);
}

CallersFloatMode::CallersFloatMode() : saved_(get_mode()) { set_mode(callers_mode.value_or(saved_)); }

CallersFloatMode::~CallersFloatMode() { set_mode(saved_); }

}  // namespace samebit
