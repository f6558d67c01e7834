#pragma once

#include <string>
#include <vector>

#include "converter/convert.hpp"
#include "samebit/frame.hpp"
#include "tools/judge/budget.hpp"
#include "tools/text/progress.hpp"

namespace samebit::validation {

/// The flags of `samebit validate`. docs/validation.md describes them.
struct Request {
  std::string onnx;
  std::string model;            ///< A .sbit file. If empty, `onnx` is converted
  ConvertOptions conversion;    ///< with these options. Otherwise only the input shapes may be set.
  bool has_precisions = false;  ///< Whether a precision or a plan was given, be it only fp32.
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

/// Refuses flags that contradict each other.
void check_request(const Request& request);

/// The model's inputs, with the dynamic extents that `--input-shape` fixes.
std::vector<TensorInfo> shaped_inputs(const Model& model, const Request& request);

/// A warning for each flag that had nothing to act on. `has_image` and `has_tensor` tell of the input files.
std::vector<std::string> idle_flags(const Request& request, bool has_image, bool has_tensor);

}  // namespace samebit::validation
