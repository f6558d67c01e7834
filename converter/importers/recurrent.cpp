// LSTM and GRU, as layers for each step of a short sequence, and as a loop for any other.
#include <algorithm>

#include "converter/importers/activations.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// Unrolled steps can run on a GPU and in fp16, and validate examines each. But they make a file larger.
constexpr int64_t kMostUnrolledSteps = 128;

using States = std::vector<Ref>;  ///< The hidden state, and then any other. Each is [batch, hidden].

/// What one direction of a node computes with.
struct Cell {
  int64_t hidden;
  Ref weights;    ///< [hidden, gates * hidden], for the hidden state.
  Ref bias;       ///< Of that product. It may be absent.
  Ref peepholes;  ///< Likewise.
  std::span<const NamedActivation> activations;
  float clip;
  bool is_variant;  ///< With input_forget, or linear_before_reset.

  Ref part(Ref gates, int64_t first, int64_t count = 1) const {
    return slice(gates, -1, first * hidden, (first + count) * hidden);
  }
  /// Some gates' share of the state's product, with its bias.
  Ref recur(Ref state, int64_t first, int64_t count) const {
    const Ref product = add_layer(op::MatMul{}, {state, part(weights, first, count)});
    return bias ? Ref(product + part(bias, first, count)) : product;
  }
  Formula activate(int which, const Formula& x) const {
    return activations[which](clip == kInfinity ? x : clamp(x, -clip, clip));
  }
};

/// The gates are in the order input, output, forget, cell.
States lstm_step(const Cell& cell, Ref from_input, const States& states) {
  const Ref gates = from_input + cell.recur(states[0], 0, 4);
  const auto gate = [&](int index, Ref memory) {
    const Formula sum = cell.part(gates, index);
    return cell.activate(0, cell.peepholes ? fma(cell.part(cell.peepholes, index), memory, sum) : sum);
  };
  const Ref input = gate(0, states[1]);
  const Ref forget = cell.is_variant ? 1 - input : gate(2, states[1]);
  const Ref memory = fma(forget, states[1], input * cell.activate(1, cell.part(gates, 3)));
  return {gate(1, memory) * cell.activations[2](memory), memory};
}

/// The gates are in the order update, reset, hidden.
States gru_step(const Cell& cell, Ref from_input, const States& states) {
  const Ref state = states[0];
  const Ref gates = cell.activate(0, cell.part(from_input, 0, 2) + cell.recur(state, 0, 2));
  const Ref update = cell.part(gates, 0), reset = cell.part(gates, 1);
  const Formula kept =
      cell.is_variant ? reset * cell.recur(state, 2, 1) : Formula(cell.recur(reset * state, 2, 1));
  return {fma(update, state, (1 - update) * cell.activate(1, cell.part(from_input, 2) + kept))};
}

struct RecurrentKind {
  int64_t gates;
  int states;
  std::vector<std::string> activations;  ///< The defaults.
  const char* variant;
  States (*step)(const Cell&, Ref from_input, const States&);
};

/// Those of all directions. Each takes the next alpha and beta, if it has a use for them.
std::vector<NamedActivation> read_activations(Node& node, const RecurrentKind& kind, int64_t directions) {
  std::vector<std::string> names;
  for (int64_t i = 0; i < directions; ++i)
    names.insert(names.end(), kind.activations.begin(), kind.activations.end());
  if (node.has("activations")) {
    const size_t needed = names.size();
    names = node.strings("activations");
    require(names.size() == needed, "it has ", names.size(), " activations, but needs ", needed);
  }
  const auto listed = [&](const char* name) {
    return node.has(name) ? node.numbers(name) : std::vector<float>();
  };
  const std::vector<float> alphas = listed("activation_alpha"), betas = listed("activation_beta");
  std::vector<NamedActivation> all;
  size_t alpha = 0, beta = 0;
  for (const std::string& name : names) {
    NamedActivation& activation = all.emplace_back(activation_named(node, "activations", name));
    if (activation.parameters > 0 && alpha < alphas.size()) activation.alpha = alphas[alpha++];
    if (activation.parameters > 1 && beta < betas.size()) activation.beta = betas[beta++];
  }
  return all;
}

/// One index along the first axis, which goes. An absent tensor stays so.
Ref row_of(Ref x, int64_t index) { return x ? squeeze(slice(x, 0, index, index + 1), {0}) : x; }

Ref stacked(std::vector<Ref> rows) {
  for (Ref& row : rows) row = unsqueeze(row, {0});
  return add_layer(op::Concat{.axis = 0}, rows);
}

/// Takes `states` one step on, and returns that step's hidden state. A sequence that has ended keeps its
/// states, and gives zeros.
Ref advance(const RecurrentKind& kind, const Cell& cell, Ref from_input, const Formula& step, Ref lengths,
            States& states) {
  const States next = kind.step(cell, from_input, states);
  const auto or_else = [&](Ref value, const Formula& other) {
    return lengths ? Ref(select(step < append_axes(lengths, 1), value, other)) : value;
  };
  for (size_t i = 0; i < next.size(); ++i) states[i] = or_else(next[i], states[i]);
  return or_else(next[0], 0);
}

/// This and the next take `states` along the whole sequence, and return each step's hidden state.
Ref unroll(const RecurrentKind& kind, const Cell& cell, Ref from_inputs, Ref lengths, bool is_reversed,
           States& states) {
  const int64_t steps = from_inputs.extent(0);
  std::vector<Ref> all;
  for (int64_t count = 0; count < steps; ++count) {
    const int64_t step = is_reversed ? steps - 1 - count : count;
    all.push_back(advance(kind, cell, row_of(from_inputs, step), step, lengths, states));
  }
  if (is_reversed) std::ranges::reverse(all);
  return stacked(all);
}

Ref loop_over(const RecurrentKind& kind, const Cell& cell, Ref from_inputs, Ref lengths, bool is_reversed,
              States& states) {
  Builder& builder = *from_inputs.builder;
  const Ref steps = squeeze(extent_of(from_inputs, 0), {0});
  const auto build = [&](LoopBody& body) {
    Cell own = cell;
    for (Ref* parameter : {&own.weights, &own.bias, &own.peepholes}) *parameter = body.capture(*parameter);
    const Ref step = is_reversed ? Ref(body.capture(steps) - 1 - body.round) : body.round;
    States next = body.carried;
    const Ref hidden =
        advance(kind, own, gather(body.capture(from_inputs), step, 0), step, body.capture(lengths), next);
    return RoundResults{{}, next, {hidden}};
  };
  states = add_loop(builder, steps, {}, states, build);
  const Ref all = states.back();
  states.pop_back();
  if (!is_reversed) return all;
  return add_layer(op::Slice{},
                   {all, builder.list({-1}), builder.list({-kEnd}), builder.list({0}), builder.list({-1})});
}

/// Slices of a parameter would hide that it has another size.
void expect_shape(Node& node, int index, const Shape& expected) {
  const Ref given = node.optional_input(index);
  if (!given) return;
  const auto agree = [](int64_t extent, int64_t wanted) { return extent == wanted || extent == kDynamic; };
  const Shape shape = given.fact().shape;
  require(!given.ranked() || std::ranges::equal(shape, expected, agree), "input ", index, " has the shape ",
          shape, ", but needs ", expected);
}

void import_recurrent(Node& node, const RecurrentKind& kind) {
  const auto reversals = node.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const bool is_batch_first = node.integer_among("layout", {0, 1}) == 1;
  const std::vector<NamedActivation> activations = read_activations(node, kind, std::ssize(reversals));
  const auto swapped = [&](Ref x) { return x && is_batch_first ? transpose(x, {1, 0, 2}) : x; };
  const Ref x = swapped(node.input(0));
  require(x.rank() == 3, "its input has rank ", x.rank(), ", but needs 3");
  const int64_t hidden = node.integer("hidden_size", node.input(2).extent(-1));
  require(x.extent(0) != 0 && hidden > 0 && hidden <= INT32_MAX,
          "it needs a step or more, and a hidden_size");
  expect_shape(node, 2, {std::ssize(reversals), kind.gates * hidden, hidden});
  expect_shape(node, 3, {std::ssize(reversals), 2 * kind.gates * hidden});
  if (kind.states == 2) expect_shape(node, 7, {std::ssize(reversals), 3 * hidden});

  const Ref zeros = expand(scalar(node.builder(), x.type(), 0), {extent_of(x, 1), hidden});
  std::vector<Ref> sequences;
  std::vector<States> last(kind.states);
  for (int64_t direction = 0; direction < std::ssize(reversals); ++direction) {
    const auto own = [&](int index) { return row_of(node.optional_input(index), direction); };
    const size_t each = kind.activations.size();
    Cell cell{hidden,
              transpose(own(2), {1, 0}),
              {},
              kind.states == 2 ? own(7) : Ref(),
              std::span(activations).subspan(direction * each, each),
              node.number("clip", std::numeric_limits<float>::infinity()),
              node.flag(kind.variant)};
    Ref from_inputs = add_layer(op::MatMul{}, {x, transpose(row_of(node.input(1), direction), {1, 0})});
    if (const Ref biases = own(3)) {
      from_inputs = from_inputs + cell.part(biases, 0, kind.gates);
      cell.bias = cell.part(biases, kind.gates, kind.gates);
    }
    States states;
    for (int i = 0; i < kind.states; ++i) {
      const Ref given = row_of(swapped(node.optional_input(5 + i)), direction);
      states.push_back(given ? given : zeros);
    }
    // A bias of unknown shape hides the number of steps, even where the input states it.
    const bool is_unrolled = from_inputs.extent(0) > 0 && from_inputs.extent(0) <= kMostUnrolledSteps;
    sequences.push_back((is_unrolled ? unroll : loop_over)(kind, cell, from_inputs, node.index_input(4),
                                                           reversals[direction], states));
    for (int i = 0; i < kind.states; ++i) last[i].push_back(states[i]);
  }
  node.set_output(transpose(stacked(sequences), is_batch_first ? Axes{2, 1, 0, 3} : Axes{1, 0, 2, 3}));
  for (int i = 0; i < kind.states; ++i) node.set_output(1 + i, swapped(stacked(last[i])));
}

void import_gru(Node& node) {
  import_recurrent(node, {3, 1, {"Sigmoid", "Tanh"}, "linear_before_reset", gru_step});
}

void import_lstm(Node& node) {
  import_recurrent(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, "input_forget", lstm_step});
}

constexpr Importer kRecurrentImporters[] = {
    {"GRU", 7,
     "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset",
     import_gru, "As for LSTM."},
    {"LSTM", 7, "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
     import_lstm,
     "A sequence with a fixed length of up to 128 is unrolled, and any other becomes a Loop. The activations "
     "are "
     "Relu, Sigmoid, Tanh, Softplus, Softsign, Elu, Selu, LeakyRelu, ThresholdedRelu and HardSigmoid."},
};

}  // namespace

Family recurrent() { return kRecurrentImporters; }

}  // namespace samebit::importers
