#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace samebit::building {
class Node;
}

namespace samebit::importers {

/// The newest version of ONNX's operators whose changes the importers follow.
inline constexpr int64_t kNewestOpset = 29;

/// How one ONNX operator becomes layers.
struct Importer {
  std::string_view type;
  int64_t since = 1;            ///< The oldest opset that it imports.
  std::string_view attributes;  ///< Those of all its versions, separated by spaces.
  void (*import)(building::Node&) = nullptr;
  std::string_view note;  ///< For the docs: limits, and choices that ONNX leaves open.
  std::string_view domain;

  bool handles(std::string_view attribute) const;
};

/// Null for an operator that has none.
const Importer* find_importer(std::string_view domain, std::string_view type);

/// The page docs/reference/operators.md.
std::string operators_page();

// The table, in parts. Each is at the end of the file of its name.

using Family = std::span<const Importer>;

Family activations();
Family arithmetic();
Family attention();
Family casts();
Family control_flow();
Family convolution();
Family einsum();
Family generators();
Family indexing();
Family matrix();
Family normalization();
Family pooling();
Family quantization();
Family quantized_operators();
Family recurrent();
Family reduction();
Family reshaping();
Family sampling();
Family selection();
Family sequences();
Family slicing();

}  // namespace samebit::importers
