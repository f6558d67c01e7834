#include "converter/importers/table.hpp"

#include <map>

#include "runtime/base/failure.hpp"
#include "runtime/platform/made_once.hpp"

namespace samebit::importers {
namespace {

/// By domain and type, which is also the order of the docs.
using Table = std::map<std::pair<std::string_view, std::string_view>, const Importer*>;

const Table& table() {
  return made_once([] {
    Table all;
    for (const Family family :
         {activations(),  arithmetic(),          attention(), casts(),     control_flow(),  convolution(),
          einsum(),       generators(),          indexing(),  matrix(),    normalization(), pooling(),
          quantization(), quantized_operators(), recurrent(), reduction(), reshaping(),     sampling(),
          selection(),    sequences(),           slicing()}) {
      for (const Importer& importer : family) all[{importer.domain, importer.type}] = &importer;
    }
    return all;
  });
}

constexpr std::string_view kRules = R"(
- Each operator has the meaning that it had in the model's opset. A newer opset converts with a warning.
- The types are float32, float64, float16, bool and the 8- to 64-bit integers. float16 tensors are computed
  in float32, and are rounded only by a Cast and at the model's outputs.
- Sizes, scales, pads, bounds and k may be computed when the model runs. The `axes` of Squeeze, Unsqueeze and
  the reductions must be constant.
- An input extent that is symbolic, missing, -1 or 0 is dynamic. Other shapes in the file are not read.
- A pool's `ceil_mode` applies with `auto_pad` VALID too, as in ONNX Runtime.
- A sequence may exist only inside the graph, where the operators that are named for it, `If` and `Loop` take
  it. It cannot be an input or an output of the model.
- Model-local functions are inlined. External data must lie in the model's folder or below it.
- Any other operator, attribute or attribute value is an error, and one message lists them all. Nodes that
  the outputs do not need are left out, so `--outputs` can cut a graph before one.

| Operator | From opset | Attributes | Notes |
|---|---|---|---|
)";

}  // namespace

bool Importer::handles(std::string_view attribute) const {
  return text(" ", attributes, " ").find(text(" ", attribute, " ")) != std::string::npos;
}

const Importer* find_importer(std::string_view domain, std::string_view type) {
  const auto found = table().find({domain, type});
  return found == table().end() ? nullptr : found->second;
}

std::string operators_page() {
  std::string page = text(
      "# ONNX operators\n\nsamebit converts these ", table().size(), " operators, up to opset ", kNewestOpset,
      ". `samebit operators` prints this page from the\n", "table in `converter/importers/`.\n", kRules);
  for (const auto& [key, importer] : table()) {
    page += text("| ", importer->domain, importer->domain.empty() ? "" : ".", importer->type, " | ",
                 importer->since, " | ", importer->attributes, " | ", importer->note, " |\n");
  }
  return page;
}

}  // namespace samebit::importers
