#include "tests/trials/layers.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace samebit::test {
namespace {

int64_t any_axis(Random& random, const Shape& shape) { return random.between(0, shape.rank() - 1); }

ValueId permuted_input(Trial& trial, const Shape& shape, DataType type, const Ints& order) {
  Shape stored = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) stored[order[axis]] = shape[axis];
  return transpose(trial, trial.input(stored, type), order);
}

Ints channels_last(int rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (rank > 2) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

ValueId convolve(Trial& trial, const Primitive& primitive, ValueId x, Shape filters, const Sliding& window,
                 int64_t channels) {
  for (const int64_t taps : window.kernel) filters.push_back(taps);
  const ValueId weights = trial.weights(filters);
  return trial.layer(primitive, {x, weights, trial.random.one_in(4) ? kAbsent : trial.weights({channels})});
}

op::Padding any_padding(Random& random, const Sliding& window) {
  const bool has_pads =
      std::any_of(window.pads.begin(), window.pads.end(), [](int64_t pad) { return pad > 0; });
  return has_pads ? op::Padding::Explicit : random.any<op::Padding>();
}

}  // namespace

ValueId strided_input(Trial& trial, const Shape& shape, DataType type) {
  Random& random = trial.random;
  const int64_t layout = shape.rank() == 0 ? 0 : random.between(0, 7);
  if (layout <= 1) return trial.input(shape, type);
  if (layout <= 3) return permuted_input(trial, shape, type, channels_last(shape.rank()));
  if (layout == 4) return permuted_input(trial, shape, type, random.permutation(shape.rank()));
  if (layout == 5) {
    const ValueId repeated = strided_input(trial, broadcastable(random, shape), type);
    return trial.layer(op::Expand{}, {repeated, trial.list({shape.begin(), shape.end()})});
  }
  const int64_t axis = any_axis(random, shape);
  const int64_t step = random.among({1, 1, 2, -1});
  const int64_t start = random.between(1, 3);
  const int64_t end = start + shape[axis] * std::abs(step);
  Shape larger = shape;
  larger[axis] = end + random.between(0, 1);
  const ValueId whole = layout == 6 ? trial.input(larger, type)
                                    : permuted_input(trial, larger, type, channels_last(shape.rank()));
  return step > 0 ? slice(trial, whole, axis, start, end, step)
                  : slice(trial, whole, axis, end - 1, start - 1, step);
}

void strided_output(Trial& trial, ValueId value) {
  Random& random = trial.random;
  Shape shape = trial.shape(value);
  const int64_t layout = shape.rank() == 0 ? 0 : random.between(0, 3);
  if (layout == 1) value = transpose(trial, value, random.permutation(shape.rank()));
  if (layout == 2) {
    const int64_t axis = shape.rank() > 1 && random.one_in(2) ? 1 : any_axis(random, shape);
    shape[axis] = random.between(1, 3);
    const ValueId other = trial.input(shape, trial.type(value));
    value = concat(trial, random.one_in(2) ? std::vector{other, value} : std::vector{value, other}, axis);
  }
  trial.output(value);
}

Shape broadcastable(Random& random, const Shape& shape) {
  Shape result =
      shape.part(random.one_in(3) ? static_cast<int>(random.between(0, shape.rank())) : 0, shape.rank());
  for (int64_t& extent : result) extent = random.one_in(3) ? 1 : extent;
  return result;
}

Sliding Sliding::random(Random& random, int64_t rank) {
  Sliding window{{}, {}, {}, Ints(2 * rank)};
  const int64_t padding = random.between(0, 2);
  for (int64_t axis = 0; axis < rank; ++axis) {
    window.kernel.push_back(random.among({1, 2, 3, 3, 3, 4, 5, 5, 7}));
    window.strides.push_back(random.among({1, 1, 1, 2, 2, 3}));
    window.dilations.push_back(random.among({1, 1, 1, 1, 2, 3}));
    const int64_t reach = (window.kernel[axis] - 1) * window.dilations[axis] + 1;
    for (const int64_t side : {axis, axis + rank})
      window.pads[side] = padding == 0 ? 0 : padding == 1 ? reach / 2 : random.between(0, reach + 1);
  }
  return window;
}

Sliding Sliding::square(int64_t taps, int64_t stride, int64_t dilation) {
  return {{taps, taps}, {stride, stride}, {dilation, dilation}, Ints(4, (taps - 1) / 2 * dilation)};
}

ValueId conv(Trial& trial, ValueId x, int64_t channels, const Sliding& window, int64_t groups) {
  op::Conv primitive{{},    window.strides, window.dilations, window.pads, any_padding(trial.random, window),
                     groups};
  if (window.kernel == Ints{3, 3} && window.strides == Ints{1, 1} && groups == 1 && trial.random.one_in(2)) {
    primitive.algorithm = op::Algorithm::Winograd;
  }
  return convolve(trial, primitive, x, {channels, trial.shape(x)[1] / groups}, window, channels);
}

ValueId conv_transpose(Trial& trial, ValueId x, int64_t channels, const Sliding& window, int64_t groups) {
  Random& random = trial.random;
  op::ConvTranspose primitive{
      {}, window.strides, window.dilations, window.pads, any_padding(random, window), groups};
  if (random.one_in(4)) primitive.output_padding = random.list(std::ssize(window.kernel), 0, 1);
  return convolve(trial, primitive, x, {trial.shape(x)[1], channels / groups}, window, channels);
}

ValueId pool(Trial& trial, ValueId x, const Sliding& window) {
  Random& random = trial.random;
  return trial.layer(op::Pool{{},
                              random.any<op::PoolKind>(),
                              window.kernel,
                              window.strides,
                              window.dilations,
                              window.pads,
                              any_padding(random, window),
                              random.one_in(3),
                              random.one_in(2)},
                     {x});
}

ValueId resize(Trial& trial, ValueId x, const Shape& sizes) {
  Random& random = trial.random;
  op::Resize primitive;
  primitive.interpolation = static_cast<op::Interpolation>(random.one_in(20) ? 2 : random.between(0, 1));
  do primitive.coordinates = random.any<op::Coordinates>();
  while (primitive.coordinates == op::Coordinates::TfCropAndResize);
  primitive.rounding = random.any<op::Rounding>();
  primitive.exclude_outside = random.one_in(10);
  primitive.antialias = random.one_in(20);
  return trial.layer(primitive, {x, kAbsent, kAbsent, trial.list({sizes.begin(), sizes.end()})});
}

ValueId slice(Trial& trial, ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return trial.layer(op::Slice{},
                     {x, trial.list({start}), trial.list({end}), trial.list({axis}), trial.list({step})});
}

ValueId concat(Trial& trial, const std::vector<ValueId>& pieces, int64_t axis) {
  return trial.layer(op::Concat{{}, axis}, pieces);
}

ValueId transpose(Trial& trial, ValueId x, const Ints& order) {
  return trial.layer(op::Transpose{{}, order}, {x});
}

ValueId binary(Trial& trial, Opcode opcode, ValueId a, ValueId b) {
  Formula formula(trial.type(a));
  formula.apply(opcode, Formula::kResult, formula.tensor(b, trial.type(b)));
  trial.layer(op::Elementwise{}, {a});
  return trial.express(formula);
}

std::vector<ValueId> recurrence(Trial& trial, ValueId matrix, ValueId rounds, int64_t last) {
  const Shape shape = trial.shape(matrix), square{shape[1], shape[1]};
  Trial body(0);
  const ValueId round = body.input(Shape{}, DataType::kInt64), state = body.input(shape);
  const ValueId factor = body.input(square);
  body.output(binary(body, Opcode::kLess, round, body.constant(Tensor::scalar(last))));
  Formula curve;
  curve.apply(Opcode::kTanh, Formula::kResult);
  body.layer(op::MatMul{}, {state, factor});
  const ValueId next = body.express(curve);
  body.output(next);
  body.output(next);
  const ValueId yes = trial.constant(Tensor::scalar(true));
  const ValueId none = trial.constant(Tensor::zeros(DataType::kFloat32, {0, shape[1]}));
  return trial.loop(body.graph, 1, {rounds, yes, matrix, none, trial.input(square)});
}

ValueId rectified(Trial& trial) {
  Formula relu;
  const int zero = relu.number(0);
  relu.apply(Opcode::kClamp, Formula::kResult, zero, relu.number(INFINITY));
  return trial.express(relu);
}

ValueId with_epilogue(Trial& trial, ValueId result, int channel_axis, int most, ValueId addend) {
  Random& random = trial.random;
  const Shape shape = trial.shape(result);
  const int64_t stages = random.between(0, random.one_in(3) ? most : std::min(most, 2));
  if (stages == 0) return result;

  Formula formula;
  const auto coefficient = [&] {
    if (shape.rank() == 0 || random.one_in(4)) return formula.number(random.number(trial.numbers));
    Shape channels = Shape::filled(shape.rank() - channel_axis, 1);
    channels[0] = shape[channel_axis];
    return formula.tensor(trial.weights(random.one_in(8) ? broadcastable(random, shape) : channels));
  };
  const auto commuted = [&](Opcode opcode, int a, int b) {
    return random.one_in(2) ? formula.apply(opcode, a, b) : formula.apply(opcode, b, a);
  };
  // Making an addend may add layers, and those must come first.
  Layer layer = trial.graph.layers.back();
  trial.graph.layers.pop_back();
  int x = Formula::kResult;
  for (int64_t stage = 0; stage < stages && formula.operands.size() + 2 <= kMaxOperands; ++stage) {
    const int64_t kind = random.between(0, 10);
    if (kind <= 1) {
      const int low = formula.number(random.among({0.0F, -0.0F, -1.5F}));
      const float high =
          kind == 0 ? std::numeric_limits<float>::infinity() : random.among({6.0F, 0.0F, -2.0F});
      x = formula.apply(Opcode::kClamp, x, low, formula.number(high));
    } else if (kind == 2) {
      x = formula.apply(Opcode::kHardSwish, x);
    } else if (kind == 3) {
      x = formula.apply(Opcode::kPrelu, x, coefficient());
    } else if (kind == 4) {
      const int scale = coefficient();
      x = formula.apply(Opcode::kFma, x, scale, coefficient());
    } else if (kind == 5) {
      const int other = coefficient();
      x = commuted(random.among({Opcode::kAdd, Opcode::kMultiply, Opcode::kSubtract, Opcode::kDivide}), x,
                   other);
    } else if (kind <= 7) {
      const ValueId other =
          addend != kAbsent ? addend
                            : strided_input(trial, random.one_in(4) ? broadcastable(random, shape) : shape);
      x = commuted(Opcode::kAdd, x, formula.tensor(other));
    } else if (kind == 10) {
      const int scaled = formula.apply(Opcode::kMultiply, x, formula.number(0.7F));
      const int curve = formula.apply(random.among({Opcode::kErf, Opcode::kTanh}), scaled);
      x = commuted(Opcode::kMultiply, x, formula.apply(Opcode::kAdd, curve, formula.number(1)));
    } else {
      const int gate = formula.apply(Opcode::kSigmoid, x);
      x = kind == 8 ? gate : commuted(Opcode::kMultiply, random.one_in(3) ? Formula::kResult : x, gate);
    }
  }
  trial.graph.layers.push_back(std::move(layer));
  return trial.express(formula);
}

ValueId any_slice(Trial& trial, ValueId x) {
  Random& random = trial.random;
  const int64_t axis = any_axis(random, trial.shape(x));
  const int64_t extent = trial.shape(x)[axis];
  const int64_t first = random.between(0, (extent - 1) / 2);
  const int64_t last = random.between(extent / 2, extent - 1);
  const int64_t step = random.among({1, 1, 1, 2, 3, -1, -1, -2});
  return step > 0 ? slice(trial, x, axis, first, last + 1, step)
                  : slice(trial, x, axis, last, first - 1 - extent, step);
}

ValueId any_reshape(Trial& trial, ValueId x) {
  Random& random = trial.random;
  Ints shape;
  for (const int64_t extent : trial.shape(x)) {
    const int64_t factor = random.between(1, 4);
    if (!shape.empty() && random.one_in(3)) {
      shape.back() *= extent;
    } else if (extent % factor == 0 && shape.size() < 4 && random.one_in(2)) {
      shape.insert(shape.end(), {factor, extent / factor});
    } else {
      shape.push_back(extent);
    }
  }
  if (random.one_in(5)) std::reverse(shape.begin(), shape.end());
  return trial.layer(op::Reshape{}, {x, trial.list(shape)});
}

ValueId any_pad(Trial& trial, ValueId x) {
  Random& random = trial.random;
  Ints pads(size_t{2} * trial.shape(x).rank());
  for (size_t i = 0; i < pads.size(); ++i) {
    const bool may_crop = trial.shape(x)[static_cast<int64_t>(i % (pads.size() / 2))] > 2;
    if (random.one_in(3)) pads[i] = random.between(may_crop ? -1 : 0, 2);
  }
  const Tensor filler = random.tensor({}, trial.numbers, trial.type(x));
  const ValueId value = random.one_in(3)   ? kAbsent
                        : random.one_in(3) ? trial.input(filler)
                                           : trial.constant(filler);
  const op::PadMode mode = random.one_in(8) ? op::PadMode::Edge : op::PadMode::Constant;
  return trial.layer(op::Pad{{}, mode}, {x, trial.list(pads), value});
}

ValueId any_gather(Trial& trial, ValueId x) {
  Random& random = trial.random;
  const int64_t axis = any_axis(random, trial.shape(x));
  const int64_t extent = trial.shape(x)[axis];
  const Ints indices = random.list(random.extent(extent + 2), -extent, extent - 1);
  const bool drops_axis = trial.shape(x).rank() > 1 && random.one_in(5);
  return trial.layer(op::Gather{{}, op::Indexing::Slices, axis},
                     {x, drops_axis ? trial.constant(Tensor::scalar(indices[0])) : trial.list(indices)});
}

ValueId any_reduce(Trial& trial, ValueId x) {
  Random& random = trial.random;
  Ints axes = random.permutation(trial.shape(x).rank());
  axes.resize(random.one_in(2) ? 1 : random.between(1, std::ssize(axes)));
  const bool keeps = std::ssize(axes) == trial.shape(x).rank() || random.one_in(2);
  return trial.layer(op::Reduce{{}, random.any<op::ReduceKind>(), axes, keeps}, {x});
}

ValueId any_softmax(Trial& trial, ValueId x) {
  return trial.layer(op::Softmax{{}, any_axis(trial.random, trial.shape(x)), trial.random.one_in(3)}, {x});
}

}  // namespace samebit::test
