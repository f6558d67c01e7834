#pragma once

#include "tools/io/data_file.hpp"
#include "tools/task/fields.hpp"

/// Tasks as JSON: the built-in ones, and those that people write.
namespace samebit::tasks {

/// Of tools/task/presets.json: "tasks", "skeletons" or "classes".
const Description& presets(const char* kind);
std::vector<std::string> preset_names(const char* kind);

/// A built-in task with all that it extends, and with its "name".
Description preset_task(const std::string& name);

/// The source's path may be the name of a built-in task. The result may still extend one, or "auto".
Description read_description(const DataFile& source);

}  // namespace samebit::tasks
