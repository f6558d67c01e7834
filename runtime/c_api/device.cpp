#include "runtime/c_api/device.hpp"

#include "runtime/c_api/boundary.hpp"

using namespace samebit;
using namespace samebit::c_api;

DeviceDescription::DeviceDescription(const DeviceInfo& device)
    : features(device.features.size()), info{device.id.c_str(),
                                             device.name.c_str(),
                                             device.driver.c_str(),
                                             static_cast<samebit_exactness>(device.exactness),
                                             device.notice.c_str(),
                                             features.size(),
                                             features.data()} {
  for (size_t i = 0; i < features.size(); ++i) features[i] = device.features[i].c_str();
}

struct samebit_devices {
  std::vector<DeviceInfo> found = unwrap(devices());
  std::vector<DeviceDescription> descriptions{found.begin(), found.end()};
};

samebit_error* samebit_devices_list(samebit_devices** devices) {
  return guard([&] {
    samebit_devices*& result = result_slot(devices, "devices");
    result = new samebit_devices;
  });
}

void samebit_devices_free(samebit_devices* devices) { delete devices; }

size_t samebit_devices_count(const samebit_devices* devices) { return devices ? devices->found.size() : 0; }

const samebit_device_info* samebit_devices_get(const samebit_devices* devices, size_t index) {
  return index < samebit_devices_count(devices) ? &devices->descriptions[index].info : nullptr;
}
