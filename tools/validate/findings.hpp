#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/io/image.hpp"
#include "tools/judge/results.hpp"
#include "tools/validate/device_check.hpp"

/// What a validation finds. The reports show nothing else.
namespace samebit::validation {

enum class Status {
  kRight,
  kUnchecked,         ///< The float64 evaluator does not cover it, and no reference speaks against it.
  kBothDepart,        ///< samebit and the reference agree with each other, but not with float64.
  kReferenceDeparts,  ///< samebit agrees with float64, and the reference does not.
  kDiffers,           ///< samebit and the reference differ, and there is no evaluator to say who is right.
  kOverflow,
  kWrong,
};
/// Such as "reference departs".
const char* name_of(Status status);

/// One deployed layer, along with those before it whose results are no ONNX tensor.
struct LayerFinding {
  std::string name;  ///< The ONNX node that names it.
  std::string operators;
  std::vector<std::string> nodes;
  std::string tensor;
  Shape shape;
  Precision precision = Precision::kFp32;

  // Errors, relative to the tensor's largest value.
  std::optional<double> drift;            ///< Of the whole run so far, against the reference.
  std::optional<double> own_error;        ///< When fed the reference's inputs, against float64.
  std::optional<double> reference_error;  ///< The reference's own, against float64.
  std::optional<double> explicable;       ///< The most that rounding can explain.
  /// The largest ratio of an element's own error to what rounding can explain there. Above 1 is a fault.
  std::optional<double> excess;

  Status status = Status::kRight;
  std::string note;
  std::string cause;    ///< Of the first wrong layer: whose fault it is, and what to do.
  std::string culprit;  ///< The node to blame, if the status is a fault.
};

struct OutputFinding {
  std::string name;
  DataType type = DataType::kFloat32;
  Shape shape;
  Reading reading;
  Measures measures;
  Budget limits;
  std::vector<Ruling> rulings;  ///< Against `limits`, and against whatever else the verdict rests on.

  bool fails(Measure measure) const;
};

/// From the most harmless on.
enum class VerdictKind {
  kMatches,
  kRounding,
  kNearTie,
  kOtherReference,
  kPreprocessing,
  kReferenceDeparts,
  kLayerDiffers,
  kOverflow,
  kOtherWeights,
  kLayerWrong,
};
/// Such as "near_tie".
const char* name_of(VerdictKind kind);

struct Verdict {
  VerdictKind kind = VerdictKind::kMatches;
  std::string words = "matches";
  std::optional<std::string> layer;  ///< Where it starts.
  std::vector<std::string> details;  ///< The evidence, and what to do.

  bool is_fault() const { return kind > VerdictKind::kNearTie; }
};

/// Both sides' instances in one frame, which has the size that the report draws it at.
struct ShownResults {
  std::shared_ptr<const ResultJudge> judge;
  Image frame;
  tasks::InstanceList ours, theirs;
};

/// The one input whose layers and pictures are shown: the first with a fault, or else the one furthest
/// over a limit, or else the first with the gravest verdict.
struct Exhibit {
  std::string label;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;     ///< In the order of Findings::outputs,
  std::vector<Tensor> references;  ///< as are these.
  size_t picture_input = 0;
  std::optional<ImageFormat> format;
  std::vector<LayerFinding> layers;
  std::shared_ptr<const ShownResults> results;  ///< Of a model that has a task.
};

/// How to mend a reduced-precision model that failed. All is empty where precision is not the cause.
struct Remedy {
  std::vector<std::string> raise;  ///< The nodes to make fp32, with which the validation was seen to pass,
  std::string result;              ///< and the measure that then came nearest to its limit.
  std::string obstacle;            ///< Why there are none.
};

struct Findings {
  std::string onnx_path;
  std::string model_path;  ///< Empty where the model was converted for the occasion.
  std::string reference;   ///< Such as "ONNX Runtime 1.24.1".
  std::string device;      ///< Such as "avx2 with 4 threads".
  SessionOptions options;
  int64_t samples = 0;
  int64_t examined = 0;  ///< The samples that were followed layer by layer.

  Verdict verdict;
  Remedy remedy;
  std::vector<OutputFinding> outputs;
  std::optional<ResultFinding> results;  ///< Of a model that has a task, over all samples.
  Exhibit exhibit;
  std::vector<std::string> warnings;
  /// For a GPU with exact numerics: the first input that gave other bits than the CPU, or else the last.
  std::optional<DeviceCheck> device_check;

  bool has_cpu_bits() const { return !device_check || device_check->has_same_bits; }
  bool passed() const { return !verdict.is_fault() && unmet().empty() && has_cpu_bits(); }
  /// The limits that outputs break, the gravest first.
  std::vector<std::string> unmet() const;
  /// The measure that uses most of its limit, such as `output "y" has an error of 0.02, above 0.01`.
  std::string nearest_limit() const;
  /// What failed, if anything did; otherwise the verdict.
  std::string headline() const;
};

}  // namespace samebit::validation
