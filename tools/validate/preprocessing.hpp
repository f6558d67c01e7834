#pragma once

#include <optional>
#include <string>
#include <vector>

#include "samebit/model.hpp"
#include "samebit/session.hpp"
#include "tools/text/progress.hpp"
#include "tools/validate/samples.hpp"

namespace samebit::validation {

struct Slip {
  std::vector<std::string> differences;  ///< What the reference's preprocessing does otherwise.
  std::string flags;                     ///< Of `convert`, to do the same; empty if they are not at fault.
  double before = 0;                     ///< The outputs' relative difference as it was,
  double after = 0;                      ///< and with the reference's preprocessing.
};

/// Prepares the sample's picture in the usual other ways, and returns the one that brings the outputs at
/// least five times closer to `references`, some of which may be null. Counts the ways in `tried`.
std::optional<Slip> find_slip(const Model& model, Session& session, const Sample& sample,
                              const std::vector<Tensor>& references, const Progress& progress, int& tried);

}  // namespace samebit::validation
