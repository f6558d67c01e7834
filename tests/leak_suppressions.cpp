// LLVM's OpenMP runtime loses a few kilobytes of its own when teams change size. This also hides what a
// kernel might leak inside a parallel region, but allocations_test.cpp shows that they allocate nothing.

// NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl*, readability-*): the name is LeakSanitizer's.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libomp.so";
}
