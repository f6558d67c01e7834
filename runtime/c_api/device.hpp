#pragma once

#include <vector>

#include "samebit/device.hpp"
#include "samebit/samebit.h"

namespace samebit::c_api {

/// A DeviceInfo in C's terms. It points into that, which must outlive it.
struct DeviceDescription {
  explicit DeviceDescription(const DeviceInfo& device);
  DeviceDescription(DeviceDescription&&) = default;

  std::vector<const char*> features;
  samebit_device_info info;
};

}  // namespace samebit::c_api
