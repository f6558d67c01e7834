#include <algorithm>
#include <cstdlib>
#include <new>
#include <set>

#include "runtime/primitives/arithmetic.hpp"
#include "tests/runtime/primitives/layers.hpp"

namespace {
int64_t allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace samebit::test {
namespace {

constexpr size_t kGuardBytes = 64;
constexpr std::byte kFiller{0xA5};

std::vector<Fact> facts_for(const Layer& layer, const std::vector<Tensor>& inputs) {
  std::vector<Fact> facts(inputs.size() + layer.outputs.size());
  std::transform(inputs.begin(), inputs.end(), facts.begin(), [](const Tensor& x) { return Fact::of(x); });
  return facts;
}

/// Runs a reference as a session does: into dirty memory of the promised size, with no allocation.
Tensor run_in_place(const Primitive& primitive, const std::vector<Tensor>& inputs,
                    const std::vector<Fact>& results) {
  std::vector<std::byte*> guards;
  const auto guarded = [&](size_t bytes) {
    auto memory = allocate_aligned(bytes + kGuardBytes);
    std::fill_n(memory.get(), bytes + kGuardBytes, kFiller);
    guards.push_back(memory.get() + bytes);
    return memory;
  };
  std::vector<Tensor> outputs;
  for (const Fact& result : results) outputs.push_back({result.type, result.shape});
  std::vector<Tensor> outlines;
  for (const Tensor& input : inputs) outlines.push_back({input.type, input.shape});
  const auto scratch = guarded(scratch_bytes(primitive, outlines, outputs));
  for (Tensor& output : outputs) {
    const auto memory = guarded(output.bytes());
    output = {output.type, output.shape, memory.get(), memory};
  }
  const int64_t before = allocations;
  run_primitive(primitive, inputs, outputs, scratch.get());
  const int64_t made = allocations - before;
  CHECK(made == 0);
  for (std::byte* guard : guards) CHECK(std::count(guard, guard + kGuardBytes, kFiller) == kGuardBytes);
  return outputs[0];
}

int64_t wild_number(std::mt19937& random) {
  const Ints extremes = {INT64_MIN, INT64_MAX, INT32_MAX, INT32_MIN, int64_t{1} << 40, 255};
  return random() % 4 == 0 ? extremes[random() % extremes.size()] : pick(random, -3, 5);
}

void damage(Ints& list, std::mt19937& random) {
  if (list.empty() || random() % 6 == 0) {
    list.resize(random() % 4, 1);
  } else {
    list[random() % list.size()] = wild_number(random);
  }
}

void damage(int64_t& number, std::mt19937& random) { number = wild_number(random); }

template <class Enum>
requires std::is_enum_v<Enum>
void damage(Enum& value, std::mt19937& random) { value = static_cast<Enum>(random() % 8); }

void damage(bool& flag, std::mt19937&) { flag = !flag; }

template <class Op>
void damage_attributes(Op& op, std::mt19937& random) {
  const auto maybe = [&](auto&... fields) { ((random() % 5 == 0 ? damage(fields, random) : void()), ...); };
  if constexpr (requires { op.strides; }) maybe(op.strides, op.dilations, op.pads);
  if constexpr (requires { op.padding; }) maybe(op.padding);
  if constexpr (requires { op.groups; }) maybe(op.groups);
  if constexpr (requires { op.offset_groups; }) maybe(op.offset_groups);
  if constexpr (requires { op.output_shape; }) maybe(op.output_shape, op.output_padding);
  if constexpr (requires { op.kernel; }) maybe(op.kernel, op.ceil_mode);
  if constexpr (requires { op.kind; }) maybe(op.kind);
  if constexpr (requires { op.axis; }) maybe(op.axis);
  if constexpr (requires { op.axes; }) maybe(op.axes);
  if constexpr (requires { op.order; }) maybe(op.order);
  if constexpr (requires { op.mode; }) maybe(op.mode);
  if constexpr (requires { op.indexing; }) maybe(op.indexing);
  if constexpr (requires { op.combine; }) maybe(op.combine);
  if constexpr (requires { op.interpolation; }) maybe(op.interpolation);
  if constexpr (requires { op.aspect; }) maybe(op.aspect, op.coordinates, op.rounding, op.antialias);
  if constexpr (requires { op.border; }) maybe(op.border, op.align_corners);
  if constexpr (requires { op.height; }) maybe(op.height, op.width, op.sampling_ratio);
}

void damage(Tensor& tensor, std::mt19937& random) {
  const auto kind = random() % 10;
  if (kind == 0) {
    tensor = tensor ? Tensor() : ints({1});
  } else if (tensor && kind == 1) {
    tensor = converted(tensor, static_cast<DataType>(random() % 12));
  } else if (tensor && kind < 6) {
    Shape shape = kind == 2 ? Shape::filled(pick(random, 0, 4), 1) : tensor.shape;
    if (shape.rank() > 0) shape[pick(random, 0, shape.rank() - 1)] = pick(random, 0, 5);
    tensor = converted(noise(shape, random), tensor.type);
  } else if (tensor && tensor.count() > 0) {
    tensor = tensor.clone();
    const Tensor value = is_float(tensor.type) && kind == 6 ? floats({random() % 2 == 0 ? kNan : -kInf})
                                                            : ints({wild_number(random)});
    store_word(tensor, pick(random, 0, tensor.count() - 1), load_word(converted(value, tensor.type), 0));
  }
}

TEST_CASE("every primitive gives its worked examples") {
  std::set<size_t> covered;
  for (const Example& example : examples()) {
    const std::string name = example.name;
    CAPTURE(name);
    covered.insert(example.primitive.index());
    const Layer layer = layer_on(example.primitive, example.inputs);
    const Tensor result = run_all(layer, example.inputs)[0];
    if (example.tolerance == 0) {
      CHECK(show(result) == show(example.expected));
    } else {
      CHECK(distance(result, example.expected) <= example.tolerance);
    }
    const auto results = infer_primitive(layer, facts_for(layer, example.inputs));
    if (finds_own_size(example.primitive)) continue;
    CHECK(show(run_in_place(example.primitive, example.inputs, results)) == show(result));
  }
  covered.insert(Primitive(op::Loop{}).index());  // It needs a body; see session/loop_test.cpp.
  CHECK(covered.size() == std::variant_size_v<AnyOp>);
}

TEST_CASE("knowing less never makes inference wrong") {
  std::mt19937 random(1);
  for (const Example& example : examples()) {
    const std::string name = example.name;
    CAPTURE(name);
    const Layer layer = layer_on(example.primitive, example.inputs);
    const Tensor truth = run_all(layer, example.inputs)[0];
    const std::vector<ValueId> deciding = shape_deciding_inputs(layer);
    for (int trial = 0; trial < 30; ++trial) {
      // The first trial knows just what a session does.
      std::vector<Fact> facts = facts_for(layer, example.inputs);
      for (const ValueId id : layer.reads()) {
        Fact& fact = facts[id];
        if (trial == 0 ? std::count(deciding.begin(), deciding.end(), id) > 0 : random() % 2 == 0) continue;
        fact.value = {};
        if (trial == 0) continue;
        for (int64_t& extent : fact.shape) extent = random() % 3 == 0 ? kDynamic : extent;
        fact.ranked = random() % 5 != 0;
      }
      infer_layer(layer, facts);
      const Fact& fact = facts[layer.outputs[0]];
      CHECK(fact.type == truth.type);
      CHECK((trial > 0 || fact.is_fixed() || finds_own_size(example.primitive)));
      if (fact.is_constant()) CHECK(show(fact.value) == show(truth));
      if (!fact.ranked) continue;
      REQUIRE(fact.shape.rank() == truth.shape.rank());
      for (int axis = 0; axis < fact.shape.rank(); ++axis) {
        CHECK((fact.shape[axis] == kDynamic || fact.shape[axis] == truth.shape[axis]));
      }
    }
  }
}

TEST_CASE("a damaged layer is refused, or stays inside its buffers") {
  std::mt19937 random(2);
  int refused = 0;
  int ran = 0;
  for (const Example& original : examples()) {
    for (int trial = 0; trial < 300; ++trial) {
      Example example = original;
      std::visit([&](auto& op) { damage_attributes(op, random); }, example.primitive);
      if (random() % 20 == 0) example.inputs.resize(random() % 7);
      for (Tensor& input : example.inputs) {
        while (random() % 3 == 0) damage(input, random);
      }
      const Layer layer = layer_on(example.primitive, example.inputs);
      try {
        const auto results = infer_primitive(layer, facts_for(layer, example.inputs));
        if (finds_own_size(example.primitive)) {
          run_all(layer, example.inputs);
          ++ran;
          continue;
        }
        REQUIRE(results[0].is_fixed());
        if (results[0].shape.count() > 10'000) continue;
        run_in_place(example.primitive, example.inputs, results);
        ++ran;
      } catch (const Failure&) {
        ++refused;
      }
    }
  }
  CHECK(refused > 5000);
  CHECK(ran > 5000);
}

}  // namespace
}  // namespace samebit::test
