#include "runtime/platform/process/command.hpp"
#include "tools/cli/command_line.hpp"

int main(int argc, char** argv) { return samebit::run_command_line(samebit::arguments_of(argc, argv)); }
