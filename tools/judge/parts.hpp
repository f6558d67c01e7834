#pragma once

#include <optional>

#include "runtime/base/tensor.hpp"
#include "tools/text/json.hpp"

/// One output may hold numbers of different scales, such as pixels and scores. Each such part is measured as
/// if it were an output of its own. docs/reference/validator.md says how parts are found.
namespace samebit::validation {

/// Where an error lies, in a part with a smaller scale than its output's.
struct Part {
  int axis = 0;
  int64_t index = 0;
  double scale = 0;
};

struct PartErrors {
  double error = 0;          ///< The largest of any part's largest difference over its scale,
  std::optional<Part> part;  ///< and that part.
  double relative = 0;       ///< The largest of any part's ratio of norms.
};

/// Of the parts with a smaller scale than the whole reference's. The two tensors have one shape. Elements
/// that are not finite are left out, and differences up to `negligible` count as no error.
PartErrors errors_of_parts(const Tensor& actual, const Tensor& reference, double negligible);

/// The key `part` of an output, in the reports of `validate` and `tune`.
Json part_json(const std::optional<Part>& part);

}  // namespace samebit::validation
