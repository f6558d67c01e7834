#pragma once

#include <optional>

#include "converter/options/conversion.hpp"
#include "samebit/frame.hpp"
#include "tools/io/data_file.hpp"

namespace samebit::tasks {

/// What `--task` means. The source's path is "auto", the name of a built-in task, or a JSON file. The fit,
/// the filter and the padding of `fitting` take the place of the task's, as the conversion's mean and std do.
TaskMaker task_maker(const DataFile& source, const std::optional<FrameOptions>& fitting);

}  // namespace samebit::tasks
