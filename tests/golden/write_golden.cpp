// write_golden FOLDER
//
// Writes the golden files that FOLDER lacks, and prints a line of digests.txt for each. It never replaces
// one: a golden file stands for those that a release wrote. To cover something new, add a group.

#include <cstdio>
#include <filesystem>
#include <fstream>

#include "converter/precision/weights.hpp"
#include "converter/writer/writer.hpp"
#include "runtime/primitives/precision.hpp"
#include "tests/golden/golden.hpp"
#include "tests/trials/int8.hpp"
#include "tests/trials/layers.hpp"
#include "tools/io/cast.hpp"

namespace samebit::test {
namespace {

using enum DataType;
constexpr Precision kFp32 = Precision::kFp32, kFp16 = Precision::kFp16, kFp16Math = Precision::kFp16Math;

template <class Enum>
std::vector<Enum> all() {
  std::vector<Enum> values;
  for (int value = 0; value <= static_cast<int>(Enum::MAX); ++value)
    values.push_back(static_cast<Enum>(value));
  return values;
}

ValueId weights(Trial& trial, const Shape& shape, DataType type = kFloat32) {
  const Tensor plain = trial.random.tensor(shape, Numbers::kPlain);
  return trial.constant(type == kFloat32 ? plain : cast(plain, type));
}

/// `x` times a factor, in another type.
ValueId scaled(Trial& trial, ValueId x, float factor, DataType type = kFloat32) {
  Formula formula;
  const int product = formula.apply(Opcode::kMultiply, Formula::kResult, formula.number(factor));
  if (type != kFloat32) formula.cast(product, type);
  trial.layer(op::Elementwise{}, {x});
  return trial.express(formula);
}

void add(Trial& trial, const Primitive& primitive, const std::vector<ValueId>& reads) {
  trial.layer(primitive, reads);
  for (const ValueId output : trial.graph.layers.back().outputs) trial.output(output);
}

void convolutions(Trial& trial) {
  const ValueId x = trial.input({1, 4, 7, 18});
  const auto convolve = [&](const Primitive& primitive, ValueId input, const Shape& filters,
                            int64_t channels) {
    const ValueId taps = weights(trial, filters);
    add(trial, primitive, {input, taps, weights(trial, {channels})});
  };
  for (const op::Padding padding : all<op::Padding>())
    convolve(op::Conv{{}, {2, 1}, {1, 2}, {0, 0, 0, 0}, padding}, x, {2, 4, 2, 2}, 2);
  convolve(op::Conv{{}, {1, 1}, {1, 1}, {1, 2, 1, 0}, {}, 2}, x, {2, 2, 3, 3}, 2);
  convolve(op::Conv{{}, {1, 1}, {1, 1}, {1, 1, 1, 1}, {}, 4}, x, {4, 1, 3, 3}, 4);
  convolve(op::Conv{{}, {1}, {1}, {1, 1}}, trial.input({2, 2, 9}), {2, 2, 3}, 2);
  convolve(op::Conv{{}, {1, 1, 1}, {1, 1, 1}, Ints(6)}, trial.input({1, 2, 3, 3, 3}), {1, 2, 2, 2, 2}, 1);
  convolve(op::ConvTranspose{{}, {2, 2}, {1, 1}, {1, 0, 0, 1}, {}, 2, {1, 0}}, x, {4, 1, 3, 3}, 2);
  convolve(op::ConvTranspose{{}, {2, 2}, {1, 1}, {0, 0, 0, 0}, {}, 1, {}, {13, 35}}, x, {4, 1, 2, 2}, 1);

  trial.layer(op::Conv{{}, {1, 1}, {1, 1}, {0, 0, 0, 0}}, {x, weights(trial, {4, 4, 1, 1})});
  Formula epilogue;
  const int sum = epilogue.apply(Opcode::kAdd, Formula::kResult, epilogue.tensor(x));
  epilogue.apply(Opcode::kHardSwish,
                 epilogue.apply(Opcode::kPrelu, sum, epilogue.tensor(weights(trial, {4, 1, 1}))));
  trial.output(trial.express(epilogue));
}

void winograd(Trial& trial) {
  const ValueId x = trial.input({1, 5, 9, 11});
  const ValueId filters = weights(trial, {3, 5, 3, 3});
  const ValueId bias = weights(trial, {3});
  for (const int64_t step : {1, 2})
    add(trial, op::Conv{{}, {1, 1}, {step, step}, Ints(4, step), {}, 1, op::Algorithm::Winograd},
        {x, filters, bias});
}

void products(Trial& trial) {
  const ValueId x = trial.input({2, 3, 37});
  add(trial, op::MatMul{}, {x, weights(trial, {37, 3})});
  add(trial, op::MatMul{}, {x, transpose(trial, x, {0, 2, 1})});
}

void pools(Trial& trial) {
  const ValueId x = trial.input({1, 3, 7, 8});
  for (const op::PoolKind kind : all<op::PoolKind>()) {
    for (const bool flag : {false, true})
      add(trial, op::Pool{{}, kind, {3, 2}, {2, 2}, {1, 2}, {1, 0, 1, 1}, {}, flag, flag}, {x});
  }
  for (const bool column_major : {false, true}) {
    add(trial,
        op::Pool{{}, op::PoolKind::Max, {2, 2}, {2, 2}, {1, 1}, Ints(4), {}, false, false, column_major},
        {x});
    trial.output(trial.graph.layers.back().outputs.emplace_back(trial.constant({})));
  }
}

void resizes(Trial& trial) {
  const ValueId x = trial.input({1, 2, 6, 7});
  const ValueId roi = trial.constant(Tensor::list<float>({0.1F, -0.2F, 0.8F, 1}));
  const ValueId scales = trial.constant(Tensor::list<float>({1.5F, 0.6F}));
  const ValueId sizes = trial.list({4, 10});
  for (const op::Coordinates coordinates : all<op::Coordinates>())
    add(trial, op::Resize{{}, op::Interpolation::Linear, coordinates, {}, {}, {2, 3}}, {x, roi, scales});
  for (const op::Rounding rounding : all<op::Rounding>())
    add(trial, op::Resize{{}, op::Interpolation::Nearest, {}, rounding, {}, {2, 3}},
        {x, kAbsent, kAbsent, sizes});
  for (const op::AspectPolicy aspect : all<op::AspectPolicy>()) {
    const bool filters = aspect != op::AspectPolicy::NotSmaller;
    add(trial, op::Resize{{}, op::Interpolation::Cubic, {}, {}, aspect, {2, 3}, -0.5F, filters, filters},
        {x, kAbsent, kAbsent, sizes});
  }
}

void samplers(Trial& trial) {
  const ValueId x = trial.input({1, 2, 5, 6});
  const ValueId grid = scaled(trial, trial.input({1, 3, 4, 2}), 1.5F);
  bool corners = false;
  for (const op::Interpolation interpolation : all<op::Interpolation>()) {
    for (const op::Border border : all<op::Border>())
      add(trial, op::GridSample{{}, interpolation, border, corners = !corners}, {x, grid});
  }
  const ValueId boxes = trial.constant(Tensor::of<float>({2, 4}, {0.5F, 1, 9, 7.5F, -1, 2, 4.25F, 12}));
  for (const bool max : {false, true})
    add(trial, op::RoiAlign{{}, 2, 3, max ? 2 : 0, 0.5F, !max, max}, {x, boxes, trial.list({0, 0})});
  const ValueId filters = weights(trial, {2, 2, 2, 2});
  const ValueId offsets = trial.input({1, 8, 4, 5});
  const ValueId bias = weights(trial, {2});
  add(trial, op::DeformConv{{}, {1, 1}, {1, 1}, Ints(4)},
      {x, filters, offsets, bias, trial.input({1, 4, 4, 5})});
}

void reductions(Trial& trial) {
  const ValueId x = trial.input({2, 5, 19});
  for (const op::ReduceKind kind : all<op::ReduceKind>()) add(trial, op::Reduce{{}, kind, {0, 2}}, {x});
  // Longer than one block of a sum.
  add(trial, op::Reduce{}, {trial.input({2100})});
  for (const bool flag : {false, true}) {
    add(trial, op::Softmax{{}, flag ? 1 : 2, flag}, {scaled(trial, x, 9)});
    add(trial, op::ArgMax{{}, 2, flag, flag, flag}, {x});
    add(trial, op::CumSum{{}, flag, flag}, {x, trial.list({1})});
    add(trial, op::TopK{{}, 2, flag}, {x, trial.list({3})});
  }
}

void movements(Trial& trial) {
  const ValueId x = trial.input({2, 3, 4});
  const ValueId wide = trial.layer(op::Unsqueeze{{}, {1}}, {x});
  add(trial, op::Expand{}, {wide, trial.list({2, 1, 1})});
  add(trial, op::Squeeze{}, {slice(trial, wide, 3, -1, -9, -2)});
  add(trial, op::Reshape{}, {transpose(trial, concat(trial, {x, x}, 1), {2, 0, 1}), trial.list({0, -1})});
  const ValueId pads = trial.list({0, 2, -1, 0, 1, 3});
  for (const op::PadMode mode : all<op::PadMode>()) add(trial, op::Pad{{}, mode}, {x, pads});

  const ValueId elements = scaled(trial, trial.input({2, 3, 2}), 2, kInt64);
  const ValueId tuples = scaled(trial, trial.input({5, 2}), 2, kInt32);
  for (const op::Indexing indexing : all<op::Indexing>())
    add(trial, op::Gather{{}, indexing}, {x, indexing == op::Indexing::Tuples ? tuples : elements});
  const ValueId updates = trial.input({2, 3, 2});
  for (const op::Combine combine : all<op::Combine>())
    add(trial, op::Scatter{{}, op::Indexing::Elements, 2, combine}, {x, elements, updates});
  add(trial, op::Scatter{{}, op::Indexing::Tuples}, {x, tuples, trial.input({5, 4})});

  const ValueId condition = scaled(trial, trial.input({1}), 1, kBool);
  const ValueId taken = scaled(trial, trial.layer(op::Switch{{}, true}, {x, condition}), 3);
  add(trial, op::Merge{}, {trial.layer(op::Switch{{}, false}, {x, condition}), taken});
}

/// Results whose sizes depend on data.
void selections(Trial& trial) {
  const ValueId found = trial.layer(op::NonZero{}, {scaled(trial, trial.input({4, 5}), 2, kInt8)});
  trial.output(found);
  add(trial, op::ShapeOf{}, {found});
  add(trial, op::Range{},
      {trial.input({1}), trial.constant(Tensor::scalar(3.0F)), trial.constant(Tensor::scalar(0.3F))});
  const ValueId boxes = trial.input({1, 12, 4});
  const ValueId scores = trial.input({1, 2, 12});
  const ValueId threshold = trial.constant(Tensor::scalar(0.1F));
  for (const bool centered : {false, true})
    add(trial, op::NonMaxSuppression{{}, centered}, {boxes, scores, trial.list({4}), threshold, threshold});
}

void loops(Trial& trial) {
  const ValueId x = trial.input({3, 8});
  for (const int64_t rounds : {0, 2, 9}) {
    for (const ValueId output : recurrence(trial, x, trial.list({rounds}), 4)) trial.output(output);
  }
}

/// Applies each opcode up to kSelect that takes the type of `a`, `b` and `c`.
void apply_opcodes(Trial& trial, ValueId a, ValueId b, ValueId c) {
  const DataType type = trial.type(a);
  for (int number = static_cast<int>(Opcode::kAdd); number <= static_cast<int>(Opcode::kSelect); ++number) {
    const auto opcode = static_cast<Opcode>(number);
    const bool needs_floats =
        (opcode >= Opcode::kSqrt && opcode <= Opcode::kAtan) || opcode == Opcode::kIsNan;
    if (needs_floats && !is_float(type)) continue;
    Formula formula(type);
    int first = Formula::kResult;
    int second = arity(opcode) > 1 ? formula.tensor(b, type) : 0;
    const int third = arity(opcode) > 2 || opcode >= Opcode::kAnd ? formula.tensor(c, type) : 0;
    if (opcode >= Opcode::kAnd) first = formula.apply(Opcode::kLess, first, third);
    if (opcode >= Opcode::kAnd && opcode <= Opcode::kXor)
      second = formula.apply(Opcode::kLess, second, third);
    formula.apply(opcode, first, second, third);
    trial.layer(op::Elementwise{}, {a});
    trial.output(trial.express(formula));
  }
}

template <DataType kType, int kFactor>
void opcodes(Trial& trial) {
  ValueId arguments[3];
  for (ValueId& argument : arguments) argument = scaled(trial, trial.input({200}), kFactor, kType);
  apply_opcodes(trial, arguments[0], arguments[1], arguments[2]);
}

/// Infinities, NaNs, signed zeros and subnormals.
void corners(Trial& trial) {
  const ValueId special = trial.constant(trial.random.tensor({200}, Numbers::kExtreme));
  const ValueId x = trial.input({200});
  apply_opcodes(trial, binary(trial, Opcode::kMultiply, x, special), special, x);
}

/// The functions with vector forms, on small and large numbers and on the corners.
void vector_functions(Trial& trial) {
  const ValueId x = trial.input({200}), y = scaled(trial, trial.input({200}), 3);
  const ValueId special = trial.constant(trial.random.tensor({200}, Numbers::kExtreme));
  const ValueId small = scaled(trial, x, 3), large = scaled(trial, x, 1e7F);
  for (const ValueId a : {small, large, binary(trial, Opcode::kMultiply, x, special)}) {
    for (int number = static_cast<int>(Opcode::kExpm1F32); number < static_cast<int>(Opcode::kPowF32);
         ++number) {
      Formula formula;
      formula.apply(static_cast<Opcode>(number), Formula::kResult);
      trial.layer(op::Elementwise{}, {a});
      trial.output(trial.express(formula));
    }
    for (const ValueId exponent : {y, special}) trial.output(binary(trial, Opcode::kPowF32, a, exponent));
  }
}

/// Casts to every type and back, and the primitives that have a form for integers or for float64.
void types(Trial& trial) {
  const ValueId x = trial.input({1, 1, 6, 6});
  for (int number = 0; number <= static_cast<int>(kUint64); ++number) {
    const auto type = static_cast<DataType>(number);
    const ValueId y = scaled(trial, x, 300, type);
    trial.output(y);
    Formula back(type);
    back.cast(Formula::kResult, kFloat32);
    trial.layer(op::Elementwise{}, {y});
    trial.output(trial.express(back));
    if (type != kFloat64 && type != kInt16) continue;
    add(trial, op::MatMul{}, {y, y});
    add(trial, op::Reduce{{}, op::ReduceKind::Mean, {3}}, {y});
    add(trial, op::Pool{{}, op::PoolKind::Max, {2, 2}, {2, 2}, {1, 1}, Ints(4)}, {y});
    if (type != kFloat64) continue;
    add(trial, op::Conv{{}, {1, 1}, {1, 1}, Ints(4, 1)}, {y, weights(trial, {1, 1, 3, 3}, type)});
    add(trial, op::Softmax{{}, 3}, {y});
  }
}

/// Functions in fp16 steps, and Winograd, beside the dot products of the other groups.
void half_totals(Trial& trial) {
  convolutions(trial);
  products(trial);
  winograd(trial);
  const ValueId x = scaled(trial, trial.input({1, 8, 5, 9}), 4);
  trial.layer(op::Conv{{}, {1, 1}, {1, 1}, {0, 0, 0, 0}}, {x, weights(trial, {8, 8, 1, 1})});
  Formula silu;
  silu.apply(Opcode::kMultiply, Formula::kResult, silu.apply(Opcode::kSigmoid, Formula::kResult));
  trial.output(trial.express(silu));
}

/// Each product with its optional inputs, and the layers that make, move and read bytes.
void int8_layers(Trial& trial) {
  for (const DataType type : {DataType::kInt8, kUint8}) {
    trial.layer(op::Elementwise{}, {scaled(trial, trial.input({1, 9, 7, 10}), 9)});
    const ValueId x = quantized(trial, 1, type);
    trial.output(int8_conv(trial, x, 5, Sliding::square(3, 2)));
    trial.output(int8_conv(trial, x, 6, Sliding::square(3, 1, 2), 3));
    trial.output(int8_conv(trial, x, 9, Sliding::square(3), 9));
    trial.output(int8_conv_transpose(trial, x, 3, Sliding::square(3, 2)));
    trial.output(int8_product(trial, op::MatMul{}, x, {10, 5}));
    int8_conv(trial, x, 17, Sliding::square(1));
    const ValueId y = byte_function(trial, quantized(trial, 1, type));
    add(trial, op::Pool{{}, op::PoolKind::Max, {2, 2}, {1, 1}, {1, 1}, Ints(4)}, {y});
    const ValueId sums = trial.layer(
        op::MatMul{}, {x, trial.constant(any_bytes(trial.random, {10, 2}, type))}, Precision::kInt8);
    trial.output(sums);
  }
}

struct Group {
  const char* name;
  void (*build)(Trial&);
  Precision lowest;              ///< It has a file for each precision down to this.
  bool has_half_totals = false;  ///< Then it has only that file.
};

constexpr Group kGroups[] = {
    {"convolutions", convolutions, kFp16Math},
    {"winograd", winograd, kFp16},
    {"products", products, kFp16Math},
    {"pools", pools, kFp16},
    {"resizes", resizes, kFp16},
    {"samplers", samplers, kFp16},
    {"reductions", reductions, kFp16},
    {"movements", movements, kFp16},
    {"selections", selections, kFp32},
    {"opcodes", opcodes<kFloat32, 3>, kFp16Math},
    {"opcodes-float64", opcodes<kFloat64, 3>, kFp32},
    {"opcodes-int8", opcodes<kInt8, 20>, kFp32},
    {"corners", corners, kFp32},
    {"types", types, kFp32},
    {"half-totals", half_totals, kFp16Math, true},
    {"int8", int8_layers, kFp32},
    {"vector-functions", vector_functions, kFp16Math},
    {"loops", loops, kFp32},
};

Graph graph_of(const Group& group, Precision chosen) {
  // Short enough that every kind of chain has several blocks.
  constexpr uint16_t kBlock = 7;
  Trial trial(0);
  group.build(trial);
  Graph graph = std::move(trial.graph);
  for (Layer& layer : graph.layers) {
    layer.origins.clear();
    if (!can_reduce_precision(layer.primitive) || is_reduced(layer.precision)) continue;
    layer.precision = chosen;
    layer.block = computes_in_halves(chosen) ? kBlock : 0;
    layer.half_totals = group.has_half_totals && half_block(layer) > 0;
  }
  for (Value& value : graph.values) value.name.clear();
  precision::narrow_weights(graph);
  return graph;
}

void write_missing_files(const std::filesystem::path& folder) {
  for (const Group& group : kGroups) {
    for (const Precision chosen : {kFp32, kFp16, kFp16Math}) {
      const std::string name = text(group.name, chosen == kFp32 ? "" : text("-", name_of(chosen)), ".sbit");
      if (chosen > group.lowest || (group.has_half_totals && chosen != group.lowest) ||
          std::filesystem::exists(folder / name))
        continue;
      const std::vector<std::byte> bytes = write_graph(graph_of(group, chosen));
      const std::string digest = golden_digest(unwrap(Model::from_buffer(bytes)), {1, Isa::kReference});
      std::ofstream file(folder / name, std::ios::binary);
      file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
      require(file.flush().good(), name, " cannot be written");
      std::puts(text(digest, " ", name).c_str());
    }
  }
}

}  // namespace
}  // namespace samebit::test

int main(int argc, char** argv) {
  try {
    samebit::require(argc == 2, "usage: write_golden FOLDER");
    samebit::test::write_missing_files(argv[1]);
    return 0;
  } catch (...) {
    std::fprintf(stderr, "%s\n", samebit::current_error().message.c_str());
    return 2;
  }
}
