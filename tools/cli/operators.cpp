#include "converter/importers/table.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"

namespace samebit {

void operators_command() { print_result(importers::operators_page()); }

}  // namespace samebit
