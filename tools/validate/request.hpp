#pragma once

#include <string>
#include <vector>

#include "converter/convert.hpp"
#include "samebit/frame.hpp"
#include "tools/io/load.hpp"
#include "tools/judge/budget.hpp"
#include "tools/text/progress.hpp"

namespace samebit::validation {

/// What to validate, and how. docs/reference/validator.md describes the options.
struct Request {
  std::string onnx;
  std::string model;            ///< A .sbit file. If empty, `onnx` is converted
  ConvertOptions conversion;    ///< with these options. Otherwise only the input shapes may be set.
  bool has_precisions = false;  ///< Whether a precision or a plan was given, be it only fp32.
  InputFiles inputs;
  std::optional<FrameOptions> images;  ///< By default, images are stretched, and other ways are tried.
  DataFile reference;                  ///< A folder or a file of stored results, in place of ONNX Runtime.
  std::string save_reference;
  std::string report;  ///< The page to write, if any.
  std::string python;  ///< The program that runs ONNX Runtime. If empty, $SAMEBIT_PYTHON or python3.
  std::vector<KindOverride> kinds;
  Budget budget;
  SessionOptions session;
  Progress progress = [](std::string_view, size_t, size_t) {};
};

/// Refuses options that are out of range or contradict each other.
void check_request(const Request& request);

/// A warning for each option that had nothing to act on. `has_image` and `has_tensor` tell of the input
/// files.
std::vector<std::string> idle_options(const Request& request, bool has_image, bool has_tensor);

}  // namespace samebit::validation
