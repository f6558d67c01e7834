#include "runtime/base/failure.hpp"
#include "runtime/plan/backend.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/runner/session.hpp"
#include "tools/text/json.hpp"
#include "tools/text/table.hpp"

namespace samebit {

void devices_command(const DevicesFlags& flags) {
  std::vector<DeviceInfo> all{describe_cpu()};
  const Result<std::vector<DeviceInfo>> gpus = capture(describe_vulkan_devices);
  if (gpus) all.insert(all.end(), gpus->begin(), gpus->end());
  if (!gpus) print_message("note", text("no GPU: ", gpus.error().message));

  Json entries = Json::array();
  std::string listing;
  for (const auto& [id, name, driver, exactness, notice, features] : all) {
    entries.push_back(Json::object({{"id", id},
                                    {"name", name},
                                    {"driver", driver},
                                    {"exactness", name_of(exactness)},
                                    {"notice", notice},
                                    {"features", features}}));
    std::vector<Row> rows{{"Has", join(features, ", ")}, {"Bits", notice.empty() ? "exact" : "it " + notice}};
    if (std::ranges::count(features, "emulated fp32 multiply-add") > 0)
      rows.push_back({"Speed", "fp32 is slow here; convert with `samebit tune --target gpu-emulated`"});
    if (!driver.empty()) rows.insert(rows.begin(), {"Driver", driver});
    listing += text(id, ": ", name, "\n", format_table("<<", rows));
  }
  print_result(flags.json ? Json::object({{"devices", entries}}).dump() : listing);
}

}  // namespace samebit
