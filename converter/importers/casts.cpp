#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

void cast_to(Node& node, DataType type) {
  // These two bear only on 8-bit floats.
  node.ignore("round_mode");
  node.ignore("saturate");
  node.set_output(0, cast(cast(node.input(0), type), computed_type(type)), type);
}

void import_cast(Node& node) {
  const std::optional<DataType> type = node.element_type("to");
  require(type.has_value(), "the attribute to is missing");
  cast_to(node, *type);
}

void import_cast_like(Node& node) { cast_to(node, node.declared_type(1)); }

constexpr Importer kCastsImporters[] = {
    {"Cast", 6, "round_mode saturate to", import_cast},
    {"CastLike", 15, "round_mode saturate", import_cast_like},
};

}  // namespace

Family casts() { return kCastsImporters; }

}  // namespace samebit::importers
