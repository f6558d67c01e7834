// Files that an earlier build wrote. Their digests never change, and neither do they.

#include "tests/golden/golden.hpp"

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/precision.hpp"
#include "tests/trials/runners.hpp"
#include "tests/trials/subnormals.hpp"

namespace samebit::test {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> digests_by_file() {
  std::map<std::string, std::string> digests;
  std::ifstream list(fs::path(SAMEBIT_GOLDEN) / "digests.txt");
  for (std::string digest, name; list >> digest >> name;) digests[name] = digest;
  REQUIRE(!digests.empty());
  return digests;
}

Model open_golden(const std::string& name) { return unwrap(Model::open(fs::path(SAMEBIT_GOLDEN) / name)); }

TEST_CASE("every golden file gives its digest") {
  for (const auto& entry : digests_by_file()) {
    INFO(entry.first);
    const Model model = open_golden(entry.first);
    CHECK(golden_digest(model, {1, Isa::kReference}) == entry.second);
    if (flushes_subnormals() && makes_subnormals(Internals::graph(model), golden_inputs(model))) {
      MESSAGE("skipped: it makes subnormals, which this GPU flushes");
      continue;
    }
    for (const Runner& runner : runners()) {
      INFO(runner.name);
      CHECK(golden_digest(model, runner.options) == entry.second);
    }
  }
}

TEST_CASE("every golden file has a digest") {
  const std::map<std::string, std::string> digests = digests_by_file();
  for (const fs::directory_entry& entry : fs::directory_iterator(SAMEBIT_GOLDEN)) {
    const fs::path& file = entry.path();
    if (file.extension() == ".sbit") CHECK_MESSAGE(digests.contains(file.filename()), file.string());
  }
}

/// For the enumerations that are not in the schema.
template <class Enum>
Enum last_named() {
  int count = 0;
  const auto is_name = [](const char* name) {
    return name != nullptr && name != std::string_view("unknown");
  };
  while (is_name(name_of(static_cast<Enum>(count)))) ++count;
  return static_cast<Enum>(count - 1);
}

/// What the files use, and all that they could: both as phrases such as "Conv in precision number 1".
struct Coverage {
  std::set<std::string> used, possible;

  template <class Value>
  void note(const std::string& what, Value value, Value highest) {
    used.insert(text(what, " number ", static_cast<int>(value)));
    for (int other = 0; other <= static_cast<int>(highest); ++other)
      possible.insert(text(what, " number ", other));
  }
  template <class Enum>
  void note(const std::string& what, Enum value) {
    note(what, value, Enum::MAX);
  }

  void add(const Layer& layer) {
    const std::string name = name_of(layer.primitive);
    note("primitive", layer.primitive.index(), std::variant_size_v<AnyOp> - 1);
    note("precision", layer.precision, last_named<Precision>());
    if (can_reduce_precision(layer.primitive)) {
      const Precision lowest = has_dot_products(layer.primitive) ? Precision::kInt8
                               : has_half_math(layer.primitive)  ? Precision::kFp16Math
                                                                 : Precision::kFp16;
      note(name + " in precision", layer.precision, lowest);
    }
    if (half_block(layer) > 0) note(name + " with totals", layer.half_totals, true);
    if (layer.as<op::Conv>() && !computes_in_integers(layer.precision))
      note(text(name_of(layer.precision), " with algorithm"), layer.as<op::Conv>()->algorithm);
    for (const Instruction& step : layer.expression) {
      const auto last = static_cast<Opcode>(kOpcodeCount - 1);
      note("opcode", step.opcode, last);
      note("type", step.type, last_named<DataType>());
    }
    std::visit([&](const auto& op) { add_choices(name, op); }, layer.primitive);
  }

  void add_choices(const std::string& name, const auto& op) {
    if constexpr (requires { op.padding; }) note("padding", op.padding);
    if constexpr (requires { op.indexing; }) note("indexing", op.indexing);
    if constexpr (requires { op.kind; }) note(name + " kind", op.kind);
    if constexpr (requires { op.interpolation; }) note(name + " interpolation", op.interpolation);
    if constexpr (requires { op.coordinates; }) note("coordinates", op.coordinates);
    if constexpr (requires { op.rounding; }) note("rounding", op.rounding);
    if constexpr (requires { op.aspect; }) note("aspect", op.aspect);
    if constexpr (requires { op.mode; }) note("mode", op.mode);
    if constexpr (requires { op.combine; }) note("combine", op.combine);
    if constexpr (requires { op.border; }) note("border", op.border);
  }
};

TEST_CASE("the golden files use every primitive, precision, algorithm, opcode, type and mode") {
  Coverage coverage;
  for (const auto& entry : digests_by_file()) {
    const Model model = open_golden(entry.first);
    const Graph& graph = Internals::graph(model);
    // Only what bears on an output counts.
    std::set<ValueId> needed;
    for (const GraphOutput& output : graph.outputs) needed.insert(output.value);
    for (auto layer = graph.layers.rbegin(); layer != graph.layers.rend(); ++layer) {
      if (!needed.contains(layer->outputs[0])) continue;
      for (const ValueId value : layer->reads()) needed.insert(value);
      coverage.add(*layer);
    }
  }
  for (const std::string& phrase : coverage.possible)
    CHECK_MESSAGE(coverage.used.contains(phrase), phrase, " has no file; add one with write_golden");
}

}  // namespace
}  // namespace samebit::test
