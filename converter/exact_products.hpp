#pragma once

#include <set>
#include <string>

#include "converter/options/conversion.hpp"

namespace samebit {

/// The nodes whose sums are meant to be exact, such as the convolution that counts the pixels of a mask.
struct ExactProducts {
  std::set<std::string> asked;  ///< The convolutions that the user wants direct.
  std::set<std::string>
      direct;  ///< Those whose exact zeros and whole numbers Winograd would turn into noise.
  std::set<std::string> unscaled;  ///< Those into whose weights no factor may go: nine ninths are not one.
};

/// `conversion` has been through no pass. Warns of a rule that matches no convolution.
ExactProducts find_exact_products(const onnx::Model& model, const ConversionPlan& plan,
                                  Conversion& conversion);

/// Takes Winograd back from those convolutions, after the passes.
void keep_direct(const ExactProducts& exact, const ConversionPlan& plan, Conversion& conversion);

}  // namespace samebit
