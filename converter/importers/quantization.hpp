#pragma once

#include <array>

#include "converter/builder/node.hpp"

/// QuantizeLinear and its kin, for the operators that have them inside. A zero point may be left out.
namespace samebit::importers {

/// How a scale and a zero point of several elements lie against their tensor.
struct ParameterLayout {
  int64_t axis = 1;
  int64_t block = 0;        ///< Above 0, each serves so many places along the axis.
  bool broadcasts = false;  ///< Whether they are in a shape that broadcasts already.
};

building::Ref dequantize(building::Ref x, building::Ref scale, building::Ref zero,
                         const ParameterLayout& layout, DataType type);

/// The division is done in `precision`.
building::Ref quantize(building::Ref x, building::Ref scale, building::Ref zero,
                       const ParameterLayout& layout, DataType precision, DataType result);

/// The outputs of DynamicQuantizeLinear: the bytes, their scale and their zero point.
std::array<building::Ref, 3> quantize_dynamically(building::Ref x);

}  // namespace samebit::importers
