#include <doctest/doctest.h>

#include "runtime/base/near_name.hpp"
#include "tools/text/table.hpp"

namespace samebit {

TEST_CASE("a slip is offered its near names, and anything else none") {
  const std::vector<std::string> names = {"logits", "conv_1", "conv_2", "/head/Sigmoid_output_0", "x", ""};
  CHECK(did_you_mean("logist", names) == "; did you mean \"logits\"?");
  CHECK(did_you_mean("LOGITS", names) == "; did you mean \"logits\"?");
  CHECK(did_you_mean("conv_3", names) == "; did you mean \"conv_1\" or \"conv_2\"?");
  CHECK(did_you_mean("Sigmoid_output_0", names) == "; did you mean \"/head/Sigmoid_output_0\"?");
  CHECK(did_you_mean("heatmaps", names).empty());
  CHECK(did_you_mean("y", names).empty());
}

TEST_CASE("amounts keep three digits where rounding carries") {
  CHECK(format_amount(999, "B") == "999 B");
  CHECK(format_amount(1000, "B") == "1.00 kB");
  CHECK(format_amount(9'996, "B") == "10.0 kB");
  CHECK(format_amount(999'499, "B") == "999 kB");
  CHECK(format_amount(999'500, "B") == "1.00 MB");
  CHECK(format_amount(INT64_MAX, "FLOP") == "9.22 EFLOP");
}

TEST_CASE("table columns are as wide as their characters, not their bytes") {
  CHECK(format_table("<><", {{"größe", "1", ""}, {"a", "100", "b"}}) == "  größe    1\n  a      100  b\n");
}

}  // namespace samebit
