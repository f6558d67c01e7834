#pragma once

#include <string>
#include <vector>

#include "converter/convert.hpp"
#include "samebit/frame.hpp"
#include "tools/output/progress.hpp"
#include "tools/validate/findings.hpp"

namespace samebit::validation {

/// The flags of `samebit validate`. docs/validation.md describes them.
struct Request {
  std::string onnx;
  std::string model;          ///< A .sbit file. If empty, `onnx` is converted
  ConvertOptions conversion;  ///< with these options. Otherwise only the input shapes count, for the noise.
  std::vector<std::string> inputs;
  std::optional<FrameOptions> images;  ///< By default, images are stretched, and other ways are tried.
  std::string reference;
  std::string save_reference;
  std::string report;  ///< The page to write, if any.
  std::string python;  ///< The program that runs ONNX Runtime. If empty, one is looked for.
  std::vector<std::string> kinds;
  Budget budget;
  SessionOptions session;
  Progress progress;
};

/// Throws Failure for bad usage or bad input. A model that is wrong is a finding.
Findings validate(const Request& request);

}  // namespace samebit::validation
