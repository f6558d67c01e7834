#pragma once

#include <string>
#include <vector>

#include "samebit/result.hpp"

namespace samebit {

/// What a probe of a device's arithmetic found.
enum class Exactness {
  kExact,
  kFlushesSubnormals,  ///< Exact in every run in which no float32 subnormal arises.
  kInexact,            ///< Refused, unless the session asks for Numerics::kRelaxed.
  kUnusable,           ///< It cannot run models at all.
};

struct DeviceInfo {
  std::string id;  ///< For SessionOptions::device, such as "cpu" or "vulkan:0".
  std::string name;
  std::string driver;  ///< Empty for the CPU.
  Exactness exactness = Exactness::kExact;
  std::string notice;                 ///< Why it is not plainly exact; else empty.
  std::vector<std::string> features;  ///< For people to read, such as "avx2" or "unified memory".
};

/// The CPU, then each Vulkan device, if there is a driver. It opens and probes them all, which takes a
/// moment.
Result<std::vector<DeviceInfo>> devices();

}  // namespace samebit
