#include "tools/validate/int8_check.hpp"

#include <algorithm>
#include <cmath>

#include "converter/passes/editing/layers.hpp"
#include "converter/precision/int8.hpp"
#include "runtime/primitives/int8.hpp"
#include "tools/runner/layer_by_layer.hpp"
#include "tools/runner/layer_summary.hpp"

namespace samebit::validation {
namespace {

Tensor constant_input(const Graph& graph, const Layer& layer, size_t index) {
  const ValueId id = passes::optional_input(layer, index);
  return id == kAbsent ? Tensor() : graph.values[id].constant;
}

/// Follows tensors of bytes from their quantizers to the products that read them, as three tensors of floats:
/// the numbers before they were rounded, and each one's factor and zero point.
class Unrounding {
 public:
  Unrounding(const Subject& subject, const std::vector<Tensor>& values)
      : subject_(subject), check_{values}, factors_(values), zeros_(values) {}

  Int8Check run(const std::vector<int>& layers) && {
    for (const int index : layers) {
      const Layer& layer = subject_.graph.layers[index];
      if (precision::quantizes_by_calibration(layer)) {
        pass_quantizer(layer);
      } else if (!bytes_.contains(layer.inputs[0])) {
        run_layer(subject_.graph, layer, check_.unrounded, subject_.options);
      } else if (computes_in_integers(layer.precision)) {
        run_product(layer);
        if (!check_.obstacle.empty()) break;
      } else {
        for (auto* tensors : {&check_.unrounded, &factors_, &zeros_})
          run_layer(subject_.graph, layer, *tensors, subject_.options);
        bytes_.insert(layer.outputs[0]);
      }
    }
    return std::move(check_);
  }

 private:
  void pass_quantizer(const Layer& layer) {
    const Instruction& scaled = layer.expression[layer.expression[layer.expression.back().a].a];
    for (const auto& [tensors, leaf] : {std::pair(&factors_, scaled.b), std::pair(&zeros_, scaled.c)}) {
      Layer spread = layer;
      spread.expression = {layer.expression[leaf]};
      (*tensors)[layer.inputs[0]] = check_.unrounded[layer.inputs[0]];
      run_layer(subject_.graph, spread, *tensors, subject_.options);
    }
    check_.unrounded[layer.outputs[0]] = check_.unrounded[layer.inputs[0]];
    bytes_.insert(layer.outputs[0]);
  }

  /// Whether the layer's constants are the rounding of the fp32 layer's.
  bool is_rounding_of(const Layer& layer, const Layer& wide) const {
    const Tensor bytes = constant_input(subject_.graph, layer, Int8Inputs::kWeights);
    const Tensor scale = constant_input(subject_.graph, layer, Int8Inputs::kScale);
    const Tensor zero = constant_input(subject_.graph, layer, Int8Inputs::kDataZero);
    const Tensor bias = constant_input(subject_.graph, layer, Int8Inputs::kBias);
    const Tensor weights = constant_input(subject_.fresh, wide, 1),
                 wide_bias = constant_input(subject_.fresh, wide, 2);
    if (!bytes || weights.shape != bytes.shape || bool(bias) != bool(wide_bias) ||
        (bias && !bias.same_bits(wide_bias)))
      return false;
    const Tensor &factors = factors_[layer.inputs[0]], &zeros = zeros_[layer.inputs[0]];
    if (factors.count() == 0) return true;

    const Tensor levels = centered_weights(layer.primitive, bytes,
                                           constant_input(subject_.graph, layer, Int8Inputs::kWeightZero));
    const WeightLayout layout(layer.primitive, bytes.shape);
    const int64_t stride = factors.shape.strides()[channel_axis_of(layer.primitive, factors.shape.rank())];
    for (int64_t output = 0; output < layout.outputs(); ++output) {
      for (int64_t i = 0; i < layout.depth; ++i) {
        const int64_t channel = output / layout.filters * layout.depth + i;
        if (zeros.as<float>()[channel * stride] != static_cast<float>(zero_point_of(zero, channel)))
          return false;
        const double step = double{parameter_of(scale, output)} * factors.as<float>()[channel * stride];
        for (int64_t at = layout.index(output, i), end = at + layout.taps; at < end; ++at) {
          if (!(std::abs(weights.as<float>()[at] / step - levels.as<float>()[at]) <=
                precision::kMostWeightSteps))
            return false;
        }
      }
    }
    return true;
  }

  void count_clipped(ValueId input) {
    const Tensor& numbers = check_.unrounded[input];
    double clipped = 0;
    for (int64_t i = 0, count = numbers.count(); i < count; ++i)
      clipped += std::abs(numbers.as<float>()[i] * factors_[input].as<float>()[i] +
                          zeros_[input].as<float>()[i] + 0.5F) > 128.5F;
    check_.clipped =
        std::max(check_.clipped, clipped / static_cast<double>(std::max<int64_t>(numbers.count(), 1)));
  }

  void run_product(const Layer& layer) {
    std::vector<const Layer*> others;
    for (const Layer& other : subject_.fresh.layers) {
      if (other.origins != layer.origins || other.primitive.index() != layer.primitive.index()) continue;
      if (const Tensor weights = constant_input(subject_.fresh, other, 1);
          weights && weights.type == DataType::kFloat32)
        others.push_back(&other);
    }
    if (others.empty()) {
      check_.obstacle =
          "the ONNX file now converts to other layers, so this one's weights cannot be compared";
      return;
    }
    const auto wide =
        std::ranges::find_if(others, [&](const Layer* other) { return is_rounding_of(layer, *other); });
    if (wide == others.end()) {
      check_.obstacle = "its weights are further from the ONNX file's than rounding to int8 takes them";
      check_.fault = {
          layer_name(layer),
          "The int8 weights of this layer are not the rounding of the ONNX file's. The .sbit file was made "
          "from another model or checkpoint: convert again.",
          true};
      return;
    }
    count_clipped(layer.inputs[0]);

    Graph graph{.values = subject_.graph.values};
    Layer unrounded = layer;
    unrounded.precision = Precision::kFp32;
    unrounded.inputs = {layer.inputs[0], layer.inputs[1]};
    if (const ValueId bias = passes::optional_input(layer, Int8Inputs::kBias); bias != kAbsent)
      unrounded.inputs.push_back(bias);
    check_.unrounded[layer.inputs[1]] = graph.values[layer.inputs[1]].constant =
        constant_input(subject_.fresh, **wide, 1);
    run_layer(graph, unrounded, check_.unrounded, subject_.options);
  }

  const Subject& subject_;
  Int8Check check_;
  std::vector<Tensor> factors_, zeros_;  ///< By ValueId.
  std::set<ValueId> bytes_;
};

}  // namespace

bool is_calibrated(const Graph& graph) {
  return std::ranges::any_of(graph.layers, precision::quantizes_by_calibration);
}

std::optional<Int8Check> check_int8(const Subject& subject, const std::vector<int>& layers,
                                    const std::vector<Tensor>& values) {
  const auto quantizes = [&](int index) {
    return precision::quantizes_by_calibration(subject.graph.layers[index]);
  };
  const auto is_int8 = [&](int index) { return computes_in_integers(subject.graph.layers[index].precision); };
  if (std::ranges::none_of(layers, quantizes) || std::ranges::none_of(layers, is_int8)) return std::nullopt;
  Int8Check check = Unrounding(subject, values).run(layers);
  if (!check.fault) check.fault = blame_kernel(subject.graph, layers, values, subject.options);
  return check;
}

std::string saturation_in(const Graph& graph, const Layer& layer) {
  const Tensor weights =
      computes_in_integers(layer.precision) ? constant_input(graph, layer, Int8Inputs::kWeights) : Tensor();
  if (!weights || weights.type != DataType::kInt8 ||
      std::ranges::all_of(std::span(weights.as<int8_t>(), weights.count()),
                          [](int weight) { return std::abs(weight) <= 64; }))
    return "";
  return text(
      "On x86 CPUs without VNNI, ONNX Runtime's integer kernels add pairs of products in 16 bits. Those "
      "saturate on "
      "int8 weights beyond ±64, which \"",
      layer_name(layer), "\" has. samebit's sums are exact.");
}

}  // namespace samebit::validation
