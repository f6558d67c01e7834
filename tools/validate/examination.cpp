#include "tools/validate/examination.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "converter/precision/int8.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/precision.hpp"
#include "samebit/digest.hpp"
#include "tools/io/cast.hpp"
#include "tools/judge/widen.hpp"
#include "tools/runner/layer_by_layer.hpp"
#include "tools/runner/layer_summary.hpp"
#include "tools/validate/blame.hpp"
#include "tools/validate/int8_check.hpp"
#include "tools/validate/layer_check.hpp"

namespace samebit::validation {
namespace {

/// Whether the layer selects an infinity that is written in its expression.
bool has_infinite_constant(const Layer& layer) {
  return std::ranges::any_of(layer.expression, [&](const Instruction& step) {
    const auto is_infinite = [&](uint8_t index) {
      return std::isinf(as_float_constant(layer.expression[index]).value_or(0));
    };
    return step.opcode == Opcode::kSelect && (is_infinite(step.b) || is_infinite(step.c));
  });
}

bool has_nan(const Tensor& tensor) {
  return std::ranges::any_of(widen(tensor), [](double x) { return std::isnan(x); });
}

constexpr int kNoLayer = -1;

/// Whether rounding can make it jump.
bool is_choice(const onnx::Node& node) {
  constexpr std::string_view kChoices[] = {
      "ArgMax",  "ArgMin",         "Ceil",        "DynamicQuantizeLinear",
      "Equal",   "Floor",          "Greater",     "GreaterOrEqual",
      "Hardmax", "Less",           "LessOrEqual", "NonMaxSuppression",
      "NonZero", "QuantizeLinear", "Round",       "Sign",
      "TopK"};
  const onnx::Attribute* to = node.type == "Cast" ? node.attribute("to") : nullptr;
  const std::optional<DataType> target = to ? onnx::data_type_of(to->integer) : std::nullopt;
  const bool quantizes =
      node.type.starts_with("QLinear") || node.type == "QGemm" || node.type == "DynamicQuantizeMatMul";
  return quantizes || std::ranges::count(kChoices, node.type) > 0 || (target && !is_float(*target));
}

/// A calibration stores some weights in fp16, which is then the rounding that their layer is allowed.
Precision rounding_in(const Layer& layer) {
  return !layer.origins.empty() && layer.origins.back().type == precision::kWidenOrigin ? Precision::kFp16
                                                                                        : layer.precision;
}

bool does_heavy_work(const Layer& layer) {
  return is_one_of<op::Conv, op::ConvTranspose, op::MatMul, op::Pool, op::Resize>(layer.primitive);
}

class Examiner {
 public:
  Examiner(const Subject& subject, std::span<const Tensor> inputs, const ReferenceRun& reference)
      : subject_(subject),
        graph_(subject.graph),
        reference_(reference),
        evaluator_(subject.onnx),
        producers_(producers_of(graph_)),
        own_(initial_values(graph_, inputs)),
        fed_(own_),
        names_(own_.size()),
        is_settled_(own_.size()),
        varies_(own_.size()),
        drift_(own_.size()),
        overflow_(own_.size(), kNoLayer),
        readers_(graph_.count_uses()) {
    for (size_t id = 0; id < own_.size(); ++id) {
      if (can_examine(graph_.values[id].name)) names_[id] = graph_.values[id].name;
    }
    for (const GraphOutput& output : graph_.outputs) {
      if (names_[output.value].empty() && can_examine(output.name)) names_[output.value] = output.name;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      names_[graph_.inputs[i].value] = graph_.inputs[i].name;
      is_settled_[graph_.inputs[i].value] = varies_[graph_.inputs[i].value] = true;
      known_[graph_.inputs[i].name] = {inputs[i], kNoLayer, true};
    }
  }

  Examination run(std::span<const Tensor> inputs, std::span<const Tensor> outputs, const Progress& progress) {
    for (int index = 0; index < std::ssize(graph_.layers); ++index) {
      progress("layer", index, graph_.layers.size());
      try {
        step(index);
      } catch (const Failure&) {
        // After a fault, later layers may be fed shapes or indices that they cannot take.
        if (has_fault()) return std::move(result_);
        throw;
      }
    }
    bool is_as_planned = true;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const GraphOutput& output = graph_.outputs[i];
      check_passed_on(output);
      const int start = overflow_[output.value];
      if (start != kNoLayer && !result_.overflow) result_.overflow = layer_name(graph_.layers[start]);
      is_as_planned =
          is_as_planned && (producers_[output.value] == kNoLayer || own_[output.value].same_bits(outputs[i]));
    }
    if (!is_as_planned && !has_fault()) blame_plan(inputs);
    return std::move(result_);
  }

 private:
  /// An ONNX tensor that has been examined.
  struct Known {
    Tensor tensor;  ///< Null where it is the reference's, and stays on disk.
    int layer;
    bool is_reference;
  };

  bool can_examine(const std::string& name) const {
    return evaluator_.producer(name) != nullptr && (!reference_.has_layers() || reference_.has(name));
  }

  bool has_fault() const {
    return std::any_of(result_.layers.begin(), result_.layers.end(),
                       [](const LayerFinding& layer) { return layer.status > Status::kBothDepart; });
  }

  void step(int index) {
    const Layer& layer = graph_.layers[index];
    const std::vector<ValueId> reads = layer.reads();
    run_layer(graph_, layer, own_, subject_.options);
    if (std::all_of(reads.begin(), reads.end(), [&](ValueId id) { return own_[id].data == fed_[id].data; })) {
      for (const ValueId id : layer.outputs) fed_[id] = own_[id];
    } else {
      run_layer(graph_, layer, fed_, subject_.options);
    }
    const TensorView first = own_[layer.outputs[0]].view();
    digests_.push_back(first.data != nullptr ? digest_of({&first, 1}) : "");
    trace(index, reads);

    std::vector<ValueId> named;
    for (const ValueId id : layer.outputs) {
      if (!names_[id].empty() && fed_[id]) named.push_back(id);
    }
    if (!named.empty()) check_layer(index, named);
    for (const ValueId id : reads) {
      if (--readers_[id] > 0) continue;
      own_[id] = {};
      spent_.push_back(id);
    }
    // Blame needs the inputs of the layers whose results have not been examined yet.
    std::erase_if(spent_, [&](ValueId id) {
      if (is_awaited(id, index)) return false;
      fed_[id] = {};
      return true;
    });
  }

  /// Whether a value went into one that is still in use, and that no check has covered.
  bool is_awaited(ValueId value, int last) const {
    std::set<ValueId> tainted{value};
    for (int index = producers_[value] + 1; index <= last; ++index) {
      const Layer& layer = graph_.layers[index];
      if (std::ranges::none_of(layer.reads(), [&](ValueId id) { return tainted.contains(id); })) continue;
      for (const ValueId id : layer.outputs) {
        if (is_settled_[id]) continue;
        if (readers_[id] > 0) return true;
        tainted.insert(id);
      }
    }
    return false;
  }

  /// Carries the drift, and the layer where a NaN or an infinity began, from the reads to the outputs.
  void trace(int index, const std::vector<ValueId>& reads) {
    for (const ValueId output : graph_.layers[index].outputs) {
      for (const ValueId id : reads) drift_[output] = std::max(drift_[output], drift_[id]);
      varies_[output] = std::ranges::any_of(reads, [&](ValueId id) -> bool { return varies_[id]; });
      if (!own_[output] || is_finite(own_[output])) continue;
      const auto source = std::find_if(reads.begin(), reads.end(),
                                       [&](ValueId id) { return own_[id] && !is_finite(own_[id]); });
      // An infinity that the model itself holds, such as a mask's, is meant.
      const bool is_meant = has_infinite_constant(graph_.layers[index]) && !has_nan(own_[output]);
      overflow_[output] = source != reads.end() ? overflow_[*source] : is_meant ? kNoLayer : index;
    }
  }

  /// The float64 evaluation starts from the tensors that samebit's layers start from. Where the ONNX nodes
  /// read others, such as a duplicate that was merged, it goes back to tensors that are earlier than all of
  /// those.
  LayerCheck begin_check(const std::vector<ValueId>& starts) {
    std::set<std::string> names;
    int earliest = static_cast<int>(graph_.layers.size());
    for (const ValueId id : starts) {
      names.insert(names_[id]);
      earliest = std::min(earliest, producers_[id]);
    }
    LayerCheck check{evaluator_, reference_};
    check.has_reference = reference_.has_layers() &&
                          std::all_of(names.begin(), names.end(),
                                      [&](const std::string& name) { return known_.at(name).is_reference; });
    check.given = [this, names, earliest](const std::string& name) {
      const auto known = known_.find(name);
      if (known == known_.end()) return Tensor();
      const Tensor tensor = known->second.tensor ? known->second.tensor : reference_.find(name);
      const bool is_start = names.contains(name) || known->second.layer <= earliest || !is_float(tensor.type);
      return is_start ? tensor : Tensor();
    };
    return check;
  }

  LayerFinding describe(const std::vector<int>& layers, ValueId value) const {
    const auto heavy =
        std::find_if(layers.begin(), layers.end(), [&](int i) { return does_heavy_work(graph_.layers[i]); });
    Layer all = graph_.layers[heavy == layers.end() ? layers.back() : *heavy];
    for (const int index : layers) {
      for (const Origin& origin : graph_.layers[index].origins) {
        if (std::find(all.origins.begin(), all.origins.end(), origin) == all.origins.end())
          all.origins.push_back(origin);
      }
      all.precision = narrowest(all.precision, rounding_in(graph_.layers[index]));
    }
    LayerFinding finding{layer_name(all), layer_operators(all), {},
                         names_[value],   fed_[value].shape,    all.precision};
    for (const Origin& origin : all.origins) finding.nodes.push_back(origin.node);
    return finding;
  }

  void check_layer(int index, const std::vector<ValueId>& named) {
    const std::vector<int> layers = layers_behind(graph_, producers_, named[0], is_settled_);
    std::vector<ValueId> starts;
    for (const int each : layers) {
      for (const ValueId id : graph_.layers[each].reads()) {
        if (is_settled_[id]) starts.push_back(id);
      }
    }
    LayerCheck check = begin_check(starts);
    LayerFinding finding = describe(layers, named[0]);
    const std::optional<Int8Check> int8 = check_int8(subject_, layers, fed_);
    for (const ValueId id : named)
      check.results.push_back({names_[id], int8 ? int8->unrounded[id] : fed_[id]});
    const std::vector<const onnx::Node*> nodes =
        int8 ? judge_int8(finding, layers, named[0], *int8, check) : check.judge(finding);
    if (!int8 && (finding.status == Status::kWrong || finding.status == Status::kDiffers))
      look_for_overflow(finding, layers, named, check);
    if (finding.status == Status::kWrong && finding.cause.empty()) find_cause(finding, layers, nodes);
    if (finding.status == Status::kReferenceDeparts) look_for_saturation(finding, layers, nodes);

    const double drift_before = drift_[named[0]];
    for (const ValueId id : named) settle(id, index, finding);
    const auto choice =
        std::find_if(nodes.begin(), nodes.end(), [](const onnx::Node* node) { return is_choice(*node); });
    if (choice != nodes.end()) note_choice(**choice, starts, finding, drift_before);
    // A layer that reads only constants, such as one that dequantizes weights, is listed only for a fault.
    if (varies_[named[0]] || finding.status > Status::kUnchecked)
      result_.layers.push_back(std::move(finding));
  }

  std::vector<const onnx::Node*> judge_int8(LayerFinding& finding, const std::vector<int>& layers,
                                            ValueId value, const Int8Check& int8, const LayerCheck& check) {
    finding.culprit = finding.name;
    if (int8.fault) {
      finding.status = Status::kWrong;
      finding.note = int8.obstacle.empty() ? "it does not give the bits of its definition" : int8.obstacle;
      finding.cause = int8.fault->cause;
      if (!std::exchange(has_blamed_, true)) result_.other_weights = int8.fault->other_weights;
      return {};
    }
    if (!int8.obstacle.empty()) {
      finding.status = Status::kUnchecked;
      finding.note = int8.obstacle;
      return {};
    }
    finding.precision = Precision::kFp32;
    for (const int index : layers) {
      if (const Precision own = rounding_in(graph_.layers[index]); stores_halves(own))
        finding.precision = narrowest(finding.precision, own);
    }
    std::vector<const onnx::Node*> nodes = check.judge(finding);
    finding.precision = Precision::kInt8;
    if (finding.status != Status::kRight) return nodes;
    finding.own_error = error_of(fed_[value], int8.unrounded[value]);
    finding.explicable.reset();
    finding.note = "quantization error";
    if (int8.clipped > 0)
      finding.note += text("; ", format_share(int8.clipped), " of its inputs pass their calibrated range");
    return nodes;
  }

  /// The reference runs a QDQ model in floats, and so uses its integer kernels only for integer operators.
  void look_for_saturation(LayerFinding& finding, const std::vector<int>& layers,
                           const std::vector<const onnx::Node*>& nodes) const {
    const auto is_integer_product = [&](const onnx::Node* node) {
      constexpr std::string_view kIntegerProducts[] = {
          "ConvInteger", "DynamicQuantizeMatMul", "MatMulInteger", "MatMulIntegerToFloat",
          "QGemm",       "QLinearConv",           "QLinearMatMul"};
      return node->label() == finding.culprit && std::ranges::count(kIntegerProducts, node->type) > 0;
    };
    for (const int index : layers) {
      if (finding.cause.empty() && std::ranges::any_of(nodes, is_integer_product))
        finding.cause = saturation_in(graph_, graph_.layers[index]);
    }
  }

  /// An infinity or a zero inside a reduced-precision layer can end in a finite result, and float64 does not
  /// see the steps that samebit divides a node into. It shows in that the same layers are right in fp32.
  void look_for_overflow(LayerFinding& finding, const std::vector<int>& layers,
                         const std::vector<ValueId>& named, LayerCheck check) const {
    if (!stores_halves(finding.precision) || has_blamed_) return;
    std::vector<Tensor> values = fed_;
    const double peak = run_in_fp32(graph_, layers, values, subject_.options);
    for (size_t i = 0; i < named.size(); ++i) check.results[i].tensor = values[named[i]];
    LayerFinding wide{.precision = finding.precision};
    check.judge(wide);
    if (wide.status >= Status::kDiffers || blame_kernel(graph_, layers, fed_, subject_.options)) return;
    finding.status = Status::kOverflow;
    finding.note = text("it is right in fp32, but a number inside it ",
                        peak > kLargestHalf ? text("reaches ", peak, ", and fp16 holds ", kLargestHalf)
                                            : "is too large or too small for fp16");
  }

  /// Measures the drift, and puts the reference's tensor in the place of samebit's for the layers to come.
  void settle(ValueId id, int index, LayerFinding& finding) {
    const Tensor theirs = reference_.find(names_[id]);
    if (theirs && own_[id]) {
      drift_[id] = error_of(own_[id], theirs);
      finding.drift = std::max(finding.drift.value_or(0), drift_[id]);
    }
    const bool takes_theirs = reference_.has_layers() && theirs.shape == fed_[id].shape;
    if (takes_theirs) fed_[id] = theirs.type == fed_[id].type ? theirs : cast(theirs, fed_[id].type);
    known_[names_[id]] = {takes_theirs ? Tensor() : fed_[id], index, takes_theirs};
    is_settled_[id] = true;
  }

  void note_choice(const onnx::Node& node, const std::vector<ValueId>& starts, LayerFinding& finding,
                   double drift_before) {
    if (std::none_of(starts.begin(), starts.end(), [&](ValueId id) {
          return fed_[id] && (is_float(fed_[id].type) || is_byte(fed_[id].type));
        }))
      return;
    if (!result_.any_choice && node.type != "Cast") result_.any_choice = node.label();
    // A changed choice shows as a jump in the drift, which for integers is any drift at all.
    const Tensor& result = fed_[graph_.layers[known_.at(finding.tensor).layer].outputs.back()];
    const double least = is_float(result.type) ? 10 * drift_before + 1e-5 : 0;
    if (result_.near_tie || finding.drift.value_or(0) <= least || finding.status > Status::kBothDepart)
      return;
    result_.near_tie = node.label();
    finding.note = "a near-tie changed a choice here";
  }

  void find_cause(LayerFinding& finding, const std::vector<int>& layers,
                  const std::vector<const onnx::Node*>& nodes) {
    // Only the first is explained: that takes the slow plain definitions.
    if (std::exchange(has_blamed_, true)) return;
    const Blame found = blame(graph_, layers, finding.name, fed_, subject_.fresh, subject_.options);
    finding.culprit = found.node;
    finding.cause = found.cause;
    result_.other_weights = found.other_weights;
    for (const int index : layers) {
      for (const Origin& origin : graph_.layers[index].origins) {
        for (const onnx::Node* node : nodes) {
          if (node->label() != origin.node || node->type == origin.type || origin.type == "Cast" ||
              origin.type == precision::kWidenOrigin)
            continue;
          finding.culprit = origin.node;
          finding.cause +=
              text(" The node is a ", node->type, " in the ONNX file, and was a ", origin.type, ".");
          return;
        }
      }
    }
  }

  /// Checks an output that is another tensor's numbers under its own name, or a constant.
  void check_passed_on(const GraphOutput& output) {
    const ValueId id = output.value;
    if (known_.contains(output.name) || !can_examine(output.name) || !fed_[id]) return;
    LayerCheck check = begin_check(is_settled_[id] ? std::vector{id} : std::vector<ValueId>());
    check.results.push_back({output.name, fed_[id]});
    const onnx::Node& node = *evaluator_.producer(output.name);
    LayerFinding finding{node.label(), node.type, {node.label()}, output.name, fed_[id].shape};
    if (producers_[id] != kNoLayer) finding.precision = graph_.layers[producers_[id]].precision;
    check.judge(finding);
    if (finding.status != Status::kRight) result_.layers.push_back(std::move(finding));
  }

  void blame_plan(std::span<const Tensor> inputs) {
    const int index = first_layer_off_plan(graph_, inputs, digests_, subject_.options);
    const Layer& layer = graph_.layers[index];
    LayerFinding finding{
        layer_name(layer), layer_operators(layer), {layer_name(layer)}, names_[layer.outputs[0]]};
    finding.status = Status::kWrong;
    finding.culprit = finding.name;
    finding.note = "it is right when run alone, and gives other bits within the whole model";
    finding.cause =
        "This is a fault in samebit's planner or kernels: please report it, and try another --isa or "
        "--threads 1 meanwhile.";
    result_.layers.push_back(std::move(finding));
  }

  const Subject& subject_;
  const Graph& graph_;
  const ReferenceRun& reference_;
  float64::Evaluator evaluator_;
  std::vector<int> producers_;
  // By ValueId.
  std::vector<Tensor> own_;  ///< As in the deployed run.
  std::vector<Tensor> fed_;  ///< With the reference's tensors wherever it has them.
  std::vector<std::string> names_;
  std::vector<bool> is_settled_;
  std::vector<bool> varies_;  ///< Whether it depends on an input.
  std::vector<double> drift_;
  std::vector<int> overflow_;
  std::vector<int> readers_;

  std::vector<ValueId> spent_;
  std::vector<std::string> digests_;
  std::map<std::string, Known> known_;
  bool has_blamed_ = false;
  Examination result_;
};

}  // namespace

std::vector<std::string> tensors_to_examine(const Subject& subject) {
  std::set<std::string> values;
  std::set<std::string> nodes;
  for (const Layer& layer : subject.graph.layers) {
    for (const ValueId id : layer.outputs) values.insert(subject.graph.values[id].name);
    // Such a layer is examined along with others. Its nodes' results tell which of them the reference got
    // wrong.
    const auto is_nameless = [&](ValueId id) {
      return subject.graph.values[id].name.empty() && !subject.graph.values[id].constant;
    };
    if (does_heavy_work(layer) && (is_nameless(layer.outputs[0]) || is_nameless(layer.inputs[0]))) {
      for (const Origin& origin : layer.origins) nodes.insert(origin.node);
    }
  }
  std::vector<std::string> names;
  const std::set<std::string> giving_sequences = {"SequenceConstruct", "SequenceEmpty", "SequenceInsert",
                                                  "SplitToSequence"};
  for (const onnx::Node& node : subject.onnx.graph.nodes) {
    if (giving_sequences.contains(node.type)) continue;
    for (const std::string& name : node.outputs) {
      if (!name.empty() && (values.contains(name) || nodes.contains(node.label()))) names.push_back(name);
    }
  }
  return names;
}

Examination examine(const Subject& subject, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                    const ReferenceRun& reference, const Progress& progress) {
  return Examiner(subject, inputs, reference).run(inputs, outputs, progress);
}

}  // namespace samebit::validation
