#pragma once

#include <string>

#include "converter/options/conversion.hpp"
#include "runtime/base/failure.hpp"

/// What a conversion tells its user.
namespace samebit {

/// "1 layer", or "2 layers".
inline std::string count_of(int64_t count, const char* noun) {
  return text(count, " ", noun, count == 1 ? "" : "s");
}

/// Tells of a choice that prevents a wrong result. The first converter did not make it, so under a plan for
/// that version it is a warning.
inline void note_correction(Conversion& conversion, const ConversionPlan& plan, const std::string& choice) {
  if (plan.converter > ConverterVersion::k1) return conversion.notes.push_back(choice);
  conversion.warnings.push_back(
      text(choice,
           ". The first release did not, and could give wrong results, so this plan gave other bits there"));
}

}  // namespace samebit
