#include <algorithm>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

Arrays cast(const Call& call, DataType type) {
  const bool is_from_float = is_float(call[0].type);
  Array y = call[0];
  y.type = type;
  if (is_integer(type)) return only(is_from_float ? truncated(std::move(y)) : wrapped(std::move(y)));
  for (Number& x : y.numbers) {
    if (type == DataType::kBool) {
      x = truth(x.value != 0, is_near_tie(x, {}));
    } else if (std::abs(x.value) > 2048 || x.value != std::floor(x.value)) {
      x = (type == DataType::kFloat16 ? Rounding::half_storage() : call.rounding).round(x);
    }
  }
  return only(std::move(y));
}

}  // namespace

void add_casts(Operators& operators) {
  operators["Cast"] = [](const Call& call) { return cast(call, call.type("to", call[0].type)); };
  operators["CastLike"] = [](const Call& call) { return cast(call, call[1].type); };
}

}  // namespace samebit::float64
