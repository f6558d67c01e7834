#include "converter/importers/table.hpp"
#include "tools/commands/commands.hpp"
#include "tools/output/terminal.hpp"

namespace samebit {

void operators_command() { print_result(importers::operators_page()); }

}  // namespace samebit
