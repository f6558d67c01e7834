#pragma once

#include <string>
#include <vector>

#include "converter/convert.hpp"
#include "runtime/platform/atomic_file.hpp"
#include "samebit/frame.hpp"
#include "tools/io/load.hpp"
#include "tools/tune/search.hpp"

namespace samebit::tuning {

struct Request {
  std::string onnx;
  ConvertOptions conversion;  ///< Without precisions.
  InputFiles inputs;
  FrameOptions images;
  std::vector<validation::KindOverride> kinds;
  validation::Budget budget;
  Precision lowest = Precision::kFp16;
  std::string target;  ///< If empty, it is the first of `kTargets`.
  SessionOptions session;
  std::string output;
  std::string plan_output;  ///< May be empty.
  Progress progress = [](std::string_view, size_t, size_t) {};
};

struct OutputResult {
  std::string name;
  validation::Reading reading;
  validation::Budget budget;
  validation::Measures measures;  ///< Of the written model, over all samples.
};

/// A layer, or a few that share nodes, above the lowest precision.
struct KeptLayer {
  std::string name;
  std::string operators;
  Precision precision;
  std::string why;
};

/// One choice of precisions that an int8 tuning measured.
struct TriedPlan {
  double time;   ///< Estimated for the target, as a share of the fp32 model's.
  double error;  ///< The largest of any output, on the samples that it was tried on.
  bool is_within_budget;
};

struct Outcome {
  /// Why the budget lets no layer have reduced precision. Nothing was written then, and the rest is unset.
  std::string unmet;
  std::vector<std::string> warnings;
  size_t samples = 0;
  size_t held_back = 0;  ///< Of these, the ones that only checked the result.
  size_t fp32_bytes = 0;
  size_t bytes = 0;
  std::map<Precision, size_t> layers;  ///< How many of those with float32 data have each precision.
  std::vector<KeptLayer> kept;
  std::vector<OutputResult> outputs;
  std::optional<validation::ResultFinding> results;  ///< Of a model that has a task.
  std::string target;                                ///< Empty unless the tuning went down to int8,
  std::vector<TriedPlan> tried;                      ///< as is this. The last is the one that was written.
  std::vector<AtomicFile> files;                     ///< The plan, if asked for, and the model.

  /// Puts the files in their places, once nothing else can fail.
  void commit();
};

/// Reduces the precision of as much of the model as the budget allows, and writes it and its plan, but for
/// `commit`. Throws Failure.
Outcome tune(Request request);

}  // namespace samebit::tuning
