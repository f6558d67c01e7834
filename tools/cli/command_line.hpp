#pragma once

#include <string>
#include <vector>

namespace samebit {

/// Runs the `samebit` command on the arguments after the program's name, and returns its exit status.
int run_command_line(const std::vector<std::string>& arguments);

}  // namespace samebit
