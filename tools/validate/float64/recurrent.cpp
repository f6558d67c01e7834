// LSTM and GRU. Each sequence of a batch is followed by itself.
#include <algorithm>

#include "tools/validate/float64/steps.hpp"

namespace samebit::float64 {
namespace {

/// One direction of a node. Its states and gates are lists.
class Direction {
 public:
  Direction(const Call& call, int64_t index)
      : call_(call), step_(call), index_(index), hidden_(call[2].shape[2]) {
    const onnx::Attribute* names = call.node.attribute("activations");
    const size_t each = call.is("LSTM") ? 3 : 2;
    std::map<std::string, size_t> taken;
    for (size_t i = 0; i < (index + 1) * each; ++i) {
      const std::string name = names ? names->strings.at(i) : i % each == 0 ? "Sigmoid" : "Tanh";
      Attributes parameters;
      const auto take = [&](const std::string& list, const char* as) {
        const onnx::Attribute* given = call.node.attribute(list);
        if (given && taken[list] < given->numbers.size())
          parameters.push_back({.name = as, .number = given->numbers[taken[list]++]});
      };
      const bool has_two = name == "HardSigmoid" || name == "Selu";
      if (has_two || name == "Elu" || name == "LeakyRelu" || name == "ThresholdedRelu")
        take("activation_alpha", "alpha");
      if (has_two) take("activation_beta", name == "Selu" ? "gamma" : "beta");
      if (i >= index * each) activations_.emplace_back(name, parameters);
    }
  }

  /// The hidden state, and for an LSTM the cell's, after one more element.
  Arrays advance(const Array& x, const Arrays& states) const {
    const Array& state = states[0];
    const auto sum = [&](int gate, const Array& more) {
      return step_("Sum", {product(1, gate, x), product(2, gate, state), more});
    };
    const auto times = [&](const Array& a, const Array& b) { return step_("Mul", {a, b}); };
    const auto rest = [&](const Array& share) { return step_("Sub", {step_.number(1), share}); };
    const Array zero = step_.number(0);
    if (call_.is("GRU")) {
      const Array update = gate(0, sum(0, zero)), reset = gate(0, sum(1, zero));
      const Array kept = call_.integer("linear_before_reset", 0) != 0 ? times(reset, product(2, 2, state))
                                                                      : product(2, 2, times(reset, state));
      return only(step_("Add", {times(rest(update), gate(1, step_("Add", {product(1, 2, x), kept}))),
                                times(update, state)}));
    }
    const auto peeping = [&](int which, const Array& memory) {
      return gate(0, sum(which, call_.optional(7) ? times(rows(7, which), memory) : zero));
    };
    const Array input = peeping(0, states[1]);
    const Array forget = call_.integer("input_forget", 0) != 0 ? rest(input) : peeping(2, states[1]);
    const Array memory = step_("Add", {times(forget, states[1]), times(input, gate(1, sum(3, zero)))});
    return {times(peeping(1, memory), step_(activations_[2].first, {memory}, activations_[2].second)),
            memory};
  }

 private:
  /// A gate's rows of one of the parameters.
  Array rows(size_t input, int64_t gate) const {
    const Array own = part_of(part_of(call_[input], 0, index_, 1), 1, gate * hidden_, hidden_);
    return reshaped(own, own.shape.part(1, own.rank()));
  }

  /// With a gate's weights in input 1 or 2, and the bias that goes with them.
  Array product(size_t input, int64_t gate, const Array& x) const {
    const Array y = step_("MatMul", {rows(input, gate), x});
    const int64_t gates = call_.is("LSTM") ? 4 : 3;
    return call_.optional(3) ? step_("Add", {y, rows(3, input == 1 ? gate : gates + gate)}) : y;
  }

  Array gate(int activation, const Array& x) const {
    const double limit = call_.real("clip", kInfinity);
    return step_(activations_[activation].first, {activate(call_, "Clip", x, -limit, limit)},
                 activations_[activation].second);
  }

  const Call& call_;
  Steps step_;
  int64_t index_;
  int64_t hidden_;
  std::vector<std::pair<std::string, Attributes>> activations_;
};

Arrays recurrent(const Call& call) {
  require(call[0].rank() == 3 && call[2].rank() == 3, "its inputs do not fit each other");
  const bool is_batch_first = call.integer("layout", 0) != 0;
  const auto swapped = [&](const Array& x) { return is_batch_first ? transposed(x, {1, 0, 2}) : x; };
  const auto list_at = [](const Array& x, int64_t first, int64_t second) {
    return reshaped(part_of(part_of(x, 0, first, 1), 1, second, 1), {x.shape[2]});
  };
  const Array x = swapped(call[0]);
  const int64_t steps = x.shape[0], batch = x.shape[1], directions = call[2].shape[0],
                hidden = call[2].shape[2];
  const std::vector<int64_t> lengths = call.optional(4) ? call[4].integers() : std::vector(batch, steps);
  Array all(x.type, {steps, directions, batch, hidden});
  Arrays last(call.is("LSTM") ? 2 : 1, Array(x.type, {directions, batch, hidden}));
  for (size_t i = 0; i < last.size(); ++i) {
    if (call.optional(5 + i)) last[i] = expanded(swapped(call[5 + i]), last[i].shape);
  }
  for (int64_t d = 0; d < directions; ++d) {
    const Direction direction(call, d);
    const bool is_reversed = d == 1 || call.word("direction", "") == "reverse";
    for (int64_t n = 0; n < batch; ++n) {
      Arrays states;
      for (const Array& each : last) states.push_back(list_at(each, d, n));
      const int64_t length = std::min(lengths.at(n), steps);
      for (int64_t count = 0; count < length; ++count) {
        const int64_t t = is_reversed ? length - 1 - count : count;
        states = direction.advance(list_at(x, t, n), states);
        std::ranges::copy(states[0].numbers,
                          all.numbers.begin() + ((t * directions + d) * batch + n) * hidden);
      }
      for (size_t i = 0; i < last.size(); ++i)
        std::ranges::copy(states[i].numbers, last[i].numbers.begin() + (d * batch + n) * hidden);
    }
  }
  Arrays results = only(is_batch_first ? transposed(all, {2, 0, 1, 3}) : all);
  for (const Array& each : last) results.push_back(swapped(each));
  return results;
}

}  // namespace

void add_recurrent(Operators& operators) { operators["GRU"] = operators["LSTM"] = recurrent; }

}  // namespace samebit::float64
