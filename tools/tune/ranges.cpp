#include "tools/tune/ranges.hpp"

#include <algorithm>
#include <cmath>

#include "converter/precision/roles.hpp"
#include "converter/precision/weights.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/precision.hpp"
#include "tools/judge/measures.hpp"
#include "tools/runner/layer_by_layer.hpp"

namespace samebit::tuning {
namespace {

using precision::largest_magnitude;
using validation::format_error;

/// Inputs that the samples did not show may make numbers this many times larger.
constexpr int kHeadroom = 4;
/// Beyond this, fp16 skips whole numbers.
constexpr float kLargestExactInteger = 2048;

bool is_product(const Layer& layer) {
  return is_one_of<op::Conv, op::ConvTranspose, op::DeformConv, op::MatMul>(layer.primitive);
}

/// A number that keeps a divisor or a logarithm's argument off zero, and that is itself zero in fp16. Samples
/// rarely have the blank input that it is there for.
std::optional<float> lost_epsilon(const Expression& expression) {
  for (const Instruction& step : expression) {
    const uint8_t arguments[] = {step.a, step.b};
    const bool guards =
        step.opcode == Opcode::kAdd || step.opcode == Opcode::kMax || step.opcode == Opcode::kClamp;
    for (int i = 0; guards && i < 2; ++i) {
      const float number = as_float_constant(expression[arguments[i]]).value_or(0);
      if (number > 0 && round_to_half(number) == 0) return number;
    }
  }
  return std::nullopt;
}

std::string near_overflow(float peak) {
  if (peak * kHeadroom <= kLargestHalf) return "";
  return text("reaches ", format_error(peak),
              peak > kLargestHalf ? ", beyond" : text(", within ", kHeadroom, " times of"),
              " fp16's largest number");
}

}  // namespace

Ranges::Ranges(const Graph& graph, bool inside)
    : graph_(graph),
      inside_(inside),
      elements_(graph.values.size()),
      peaks_(graph.values.size()),
      has_fraction_(graph.values.size()),
      inner_peaks_(graph.layers.size()) {}

void Ranges::note(ValueId id, const Tensor& tensor) {
  if (!tensor || tensor.type != DataType::kFloat32) return;
  elements_[id] = std::max(elements_[id], tensor.count());
  peaks_[id] = std::max(peaks_[id], largest_magnitude(tensor));
  has_fraction_[id] =
      has_fraction_[id] || std::any_of(tensor.as<float>(), tensor.as<float>() + tensor.count(),
                                       [](float x) { return x != std::floor(x); });
}

void Ranges::look_inside(size_t index, std::span<Tensor> values, const SessionOptions& options) {
  const Layer& layer = graph_.layers[index];
  if (!has_half_math(layer.primitive) || layer.expression.empty()) return;
  const auto run_part = [&](const Layer& part) {
    run_layer(graph_, part, values, options);
    inner_peaks_[index] = std::max(inner_peaks_[index], largest_magnitude(values[layer.outputs[0]]));
  };
  if (is_product(layer)) return run_part({layer.primitive, layer.inputs, layer.outputs});
  for (Layer part = layer; part.expression.size() > 1;) {
    part.expression.pop_back();
    if (arity(part.expression.back().opcode) > 0 && part.expression.back().type == DataType::kFloat32)
      run_part(part);
  }
}

void Ranges::add_sample(std::span<const Tensor> inputs, const SessionOptions& options) {
  std::vector<Tensor> values = initial_values(graph_, inputs);
  for (size_t id = 0; id < values.size(); ++id) note(static_cast<ValueId>(id), values[id]);
  std::vector<int> readers = graph_.count_uses();
  for (size_t index = 0; index < graph_.layers.size(); ++index) {
    const Layer& layer = graph_.layers[index];
    if (inside_) look_inside(index, values, options);
    run_layer(graph_, layer, values, options);
    note(layer.outputs[0], values[layer.outputs[0]]);
    for (const ValueId id : layer.reads()) {
      if (--readers[id] == 0) values[id] = {};
    }
  }
}

std::vector<std::string> Ranges::hazards() const {
  const std::vector<Tensor> constants = evaluate_constants(graph_);
  std::vector<std::string> hazards(peaks_.size());
  for (size_t id = 0; id < peaks_.size(); ++id) {
    const float peak = peaks_[id];
    if (peak > kLargestExactInteger && !has_fraction_[id] && elements_[id] > 1) {
      hazards[id] =
          text("holds whole numbers up to ", format_error(peak), ", and fp16 skips some above 2048");
    }
    // Constants need no headroom, and the converter has checked that they fit.
    if (constants[id]) continue;
    if (std::string cause = near_overflow(peak); !cause.empty()) hazards[id] = cause;
    if (peak > 0 && peak < precision::kSmallestNormalHalf)
      hazards[id] = text("is at most ", format_error(peak), ", below fp16's normal numbers");
  }

  // Large numbers that reach an output as they are may well be pixel coordinates, which must not jump.
  std::vector<bool> reaches_output(peaks_.size());
  for (const GraphOutput& output : graph_.outputs) reaches_output[output.value] = true;
  for (auto layer = graph_.layers.rbegin(); layer != graph_.layers.rend(); ++layer) {
    const ValueId output = layer->outputs[0];
    const bool is_coarse = reaches_output[output] && peaks_[output] > kLargestExactInteger;
    for (const ValueId id : layer->reads())
      reaches_output[id] = reaches_output[id] || (is_coarse && !is_product(*layer));
    if (!hazards[output].empty()) continue;
    if (is_coarse) {
      hazards[output] = text("reaches ", format_error(peaks_[output]),
                             " on its way to an output, and above 2048 fp16 has steps of 2 or more");
    } else if (const std::optional<float> epsilon = lost_epsilon(layer->expression)) {
      hazards[output] = text("relies on an epsilon of ", format_error(*epsilon), ", which is zero in fp16");
    }
  }
  return hazards;
}

void Ranges::protect(std::span<Unit> units) const {
  const std::vector<std::string> causes = hazards();
  for (Unit& unit : units) {
    const auto check = [&](ValueId id, const char* place) {
      const std::string& name = graph_.values[id].name;
      if (causes[id].empty()) return;
      unit.keep_at(Precision::kFp32,
                   text(name.empty() ? "a tensor inside it" : text("its ", place, " \"", name, "\""), " ",
                        causes[id]));
    };
    for (const size_t index : unit.layers) {
      const Layer& layer = graph_.layers[index];
      check(layer.outputs[0], "output");
      for (const ValueId id : precision::data_reads(layer)) check(id, "input");
      const std::string cause = near_overflow(inner_peaks_[index]);
      if (!cause.empty()) unit.keep_at(Precision::kFp16, "a number inside it " + cause);
    }
  }
}

}  // namespace samebit::tuning
