#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"

/// libFuzzer's own mutations, in place. Returns the new size.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);  // NOLINT(readability-*)

/// What the fuzz targets share.
namespace samebit::fuzz {

/// Low, so that an input takes milliseconds, and so that libFuzzer's own bound on one allocation finds
/// whatever memory the limits miss.
inline constexpr Limits kLimits = {.nodes = 200, .memory_bytes = 2 << 20, .loop_rounds = 8};

/// Numbers at which sizes, products and casts go wrong.
inline constexpr int64_t kEdges[] = {
    INT64_MIN, INT64_MIN + 1,    INT32_MIN,        -(1 << 20),       255,      4096, 65536, 1 << 20,
    INT32_MAX, int64_t{1} << 32, int64_t{1} << 40, int64_t{1} << 62, INT64_MAX};

[[noreturn]] inline void report_fault(const std::string& message) {
  std::fprintf(stderr, "samebit is at fault: %s\n", message.c_str());
  std::abort();
}

/// What `body` returns, or nothing if it refuses its input. Only a fault in samebit, or an allocation that
/// no limit stopped, is a finding.
template <class Body>
auto unless_refused(Body body) -> std::optional<decltype(body())> {
  auto result = capture(body);
  if (result) return *std::move(result);
  const Error& error = result.error();
  if (error.code == ErrorCode::kInternal || error.code == ErrorCode::kOutOfMemory)
    report_fault(error.message);
  return std::nullopt;
}

}  // namespace samebit::fuzz
