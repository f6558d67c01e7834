#include "runtime/primitives/loop.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/base/cancellation.hpp"
#include "runtime/base/limits.hpp"

namespace samebit {
namespace {

/// Counts the rounds of the outermost loop on this thread, and of those inside it.
class RoundCounter {
 public:
  RoundCounter() {
    if (depth_++ == 0) rounds_ = 0;
  }
  RoundCounter(const RoundCounter&) = delete;
  RoundCounter& operator=(const RoundCounter&) = delete;
  ~RoundCounter() { --depth_; }

  static void count() {
    ++rounds_;
    require_within(Limit::kLoopRounds, rounds_, "it needs ", rounds_, " rounds or more");
  }

 private:
  static inline thread_local int depth_ = 0;
  static inline thread_local uint64_t rounds_ = 0;
};

/// A tensor that grows along axis 0, in memory that doubles.
class GrowingTensor {
 public:
  explicit GrowingTensor(const Tensor& start) : tensor_(start.clone()), room_(start.bytes()) {}

  void append(const Tensor& piece) {
    const size_t used = tensor_.bytes();
    Shape shape = piece.shape;
    require(shape.rank() > 0, "a piece to append has no axes");
    shape[0] = tensor_.shape[0];
    require(shape[0] == 0 || shape == tensor_.shape, "cannot join ", tensor_.shape, " and ", piece.shape,
            " along axis 0");
    shape[0] += piece.shape[0];
    check_tensor_limits(tensor_.type, shape);
    tensor_.shape = shape;
    if (tensor_.bytes() > room_) {
      room_ = std::max(tensor_.bytes(), 2 * used);
      const std::shared_ptr<std::byte> memory = allocate_aligned(room_);
      tensor_.data = std::memcpy(memory.get(), tensor_.data, used);
      tensor_.owner = memory;
    }
    std::memcpy(tensor_.as<std::byte>() + used, piece.data, piece.bytes());
  }

  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
  size_t room_;
};

bool is_true(const Tensor& condition) {
  require(condition.count() == 1, "the condition has the shape ", condition.shape, ", but needs one element");
  return *condition.as<uint8_t>() != 0;
}

bool is_always_true(const Fact& condition) { return has_elements(condition) && is_true(condition.value); }

/// `rounds` is kDynamic where it is not known.
Fact appended_fact(const Fact& start, const Fact& piece, int64_t rounds) {
  require(start.type == piece.type && (!start.ranked || start.shape.rank() > 0), "cannot append ", piece.type,
          " to ", start.type, " ", start.shape);
  if (!start.ranked || !piece.ranked || start.shape.rank() != piece.shape.rank()) return {start.type, false};
  Fact whole = Fact::of(piece.type, piece.shape);
  for (int axis = 1; axis < whole.shape.rank(); ++axis) {
    if (rounds <= 0 && whole.shape[axis] != start.shape[axis]) whole.shape[axis] = kDynamic;
  }
  const bool is_known = rounds != kDynamic && start.shape[0] != kDynamic && piece.shape[0] != kDynamic;
  whole.shape[0] =
      is_known ? checked_add(start.shape[0], checked_multiply(rounds, piece.shape[0])) : kDynamic;
  return whole;
}

}  // namespace

LoopLayout::LoopLayout(const Layer& layer)
    : carried(layer.as<op::Loop>()->carried),
      appended(layer.outputs.size() - carried),
      captured(layer.inputs.size() - kFirstCarried - layer.outputs.size()) {
  require(layer.body && !layer.outputs.empty() && carried <= layer.outputs.size() &&
              layer.inputs.size() >= kFirstCarried + layer.outputs.size() &&
              layer.body->inputs.size() == 1 + carried + captured &&
              layer.body->outputs.size() == 1 + layer.outputs.size() && layer.expression.empty(),
          "its inputs and outputs do not fit those of its body");
}

std::vector<Fact> infer_loop(const Layer& layer, const Inputs& in) {
  const LoopLayout layout(layer);
  const Graph& body = *layer.body;
  in.expect(layer.inputs.size());
  in.require_type(LoopLayout::kRounds, DataType::kInt64, "the number of rounds");
  in.require_type(LoopLayout::kCondition, DataType::kBool, "the condition");
  const List most = in.single(LoopLayout::kRounds, "the number of rounds");

  const std::vector<Fact> facts = infer_graph(body);
  const auto output = [&](size_t index) -> const Fact& { return facts[body.outputs[index].value]; };
  require(output(0).type == DataType::kBool, "its body's condition is ", output(0).type,
          ", but must be bool");
  const bool is_counted = most.knows(0) && is_always_true(in[LoopLayout::kCondition]) &&
                          is_always_true(output(0)) && most[0] != INT64_MAX;

  std::vector<Fact> results;
  for (size_t i = 0; i < layer.outputs.size(); ++i) {
    const Fact& start = in[LoopLayout::kFirstCarried + i];
    // Each round checks its inputs against what the body declares, and so does the end of the last.
    results.push_back(
        i < layout.carried
            ? facts[body.inputs[1 + i].value]
            : appended_fact(start, output(1 + i), is_counted ? std::max<int64_t>(most[0], 0) : kDynamic));
  }
  return results;
}

std::vector<Tensor> run_loop(const Layer& layer, std::span<const Tensor> inputs, const BodyRunner& run_body) {
  const LoopLayout layout(layer);
  const Tensor round = Tensor::scalar(int64_t{0});
  std::vector<Tensor> arguments(1, round);
  std::vector<GrowingTensor> appended;
  for (size_t i = 0; i + LoopLayout::kFirstCarried < inputs.size(); ++i) {
    const Tensor& input = inputs[LoopLayout::kFirstCarried + i];
    if (i >= layout.carried && i < layer.outputs.size()) {
      appended.emplace_back(input);
    } else {
      arguments.push_back(input);
    }
  }

  const RoundCounter counter;
  bool goes_on = is_true(inputs[LoopLayout::kCondition]);
  for (int64_t& number = *round.as<int64_t>();; ++number) {
    for (size_t i = 0; i < arguments.size(); ++i) check_declared(layer.body->inputs[i], arguments[i]);
    if (!goes_on || number >= *inputs[LoopLayout::kRounds].as<int64_t>()) break;
    CancelScope::check();
    RoundCounter::count();
    const std::span<const Tensor> outputs = run_body(arguments);
    goes_on = is_true(outputs[0]);
    for (size_t i = 0; i < layout.carried; ++i) arguments[1 + i] = outputs[1 + i];
    for (size_t i = 0; i < layout.appended; ++i) appended[i].append(outputs[1 + layout.carried + i]);
  }

  std::vector<Tensor> results;
  for (size_t i = 0; i < layer.outputs.size(); ++i)
    results.push_back(i < layout.carried ? arguments[1 + i].clone() : appended[i - layout.carried].tensor());
  return results;
}

}  // namespace samebit
