// Loads a .sbit file, runs it on the kernels, and holds those to the references.
//
// The checksum is mended, so its eight bytes are free to choose the instruction set, the thread count and
// the inputs.

#include "tests/fuzz/sbit.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>

#include "runtime/format/header.hpp"
#include "runtime/format/reader.hpp"
#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/infer.hpp"
#include "runtime/task/task.hpp"
#include "samebit/predictor.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/trials/random.hpp"

namespace samebit::fuzz {
namespace {

/// No limit bounds the time of a run, so slow graphs are passed over here. In operations and elements.
constexpr double kMostWork = 1e6;
constexpr double kMostWorkOnReferences = 1e5;

using Tensors = std::vector<Tensor>;

Tensors make_inputs(const Graph& graph, test::Random& random) {
  // Dynamic extents mostly have to agree between inputs.
  const std::vector<int64_t> extents =
      random.list(kMaxRank, random.one_in(8) ? 0 : 1, random.among({2, 9, 40}));
  Tensors inputs;
  for (const GraphInput& input : graph.inputs) {
    Shape shape = input.shape.value_or(Shape::filled(random.between(0, 5), kDynamic));
    for (int axis = 0; axis < shape.rank(); ++axis)
      shape[axis] = shape[axis] < 0 ? extents[axis] : shape[axis];
    check_tensor_limits(input.type, shape);
    const auto numbers = static_cast<test::Numbers>(random.between(0, 4));
    const Tensor& tensor = inputs.emplace_back(random.tensor(shape, numbers, input.type));
    if (!is_integer(input.type) || random.one_in(8)) continue;
    const int64_t highest = random.between(0, 4);
    for (int64_t i = 0, count = tensor.count(); i < count; ++i)
      store_word(tensor, i, random.between(highest % 2 == 0 ? 0 : -1, highest));
  }
  return inputs;
}

/// Also checks the graph. With no facts given, it goes by what the graph declares of its inputs.
double work_of(const Graph& graph, std::span<const Fact> given = {}) {
  const std::vector<Fact> facts = infer_graph(graph, given);
  double work = 0;
  for (const Layer& layer : graph.layers) {
    // Its work grows with the square of these, whatever its shapes.
    const auto* align = layer.as<op::RoiAlign>();
    if (align && (align->sampling_ratio > 16 || std::abs(align->spatial_scale) > 16)) return HUGE_VAL;
    if (layer.body) work += static_cast<double>(kLimits.loop_rounds) * work_of(*layer.body);
    work += static_cast<double>(count_flops(layer, facts));
    work += static_cast<double>(facts[layer.outputs[0]].shape.count());
  }
  return work;
}

std::optional<Tensors> run(Session& session, const Tensors& inputs) {
  std::vector<TensorView> views;
  for (const Tensor& input : inputs) views.push_back(input.view());
  return unless_refused([&] {
    Tensors outputs;
    for (const TensorView& view : unwrap(session.run(views))) outputs.push_back(Tensor::borrow(view).clone());
    return outputs;
  });
}

void compare(const std::optional<Tensors>& a, const std::optional<Tensors>& b, const char* what) {
  // Only the references run the layers that no output needs, so one may fail where the other does not.
  if (!a || !b) return;
  for (size_t i = 0; i < a->size(); ++i) {
    if (!(*a)[i].same_bits((*b)[i])) report_fault(text("output ", i, " differs ", what));
  }
}

/// Runs the model's task on a few frames.
void predict(const Model& model, test::Random& random) {
  const Tensor pixels = random.tensor({random.between(1, 40), random.between(1, 40), 3},
                                      test::Numbers::kPlain, DataType::kUint8);
  const Frame frame{PixelFormat::kRgb,
                    static_cast<int>(pixels.shape[1]),
                    static_cast<int>(pixels.shape[0]),
                    {pixels.as<uint8_t>(), pixels.bytes()}};
  unless_refused([&] {
    Predictor predictor =
        unwrap(Predictor::create(model, {.max_instances = 8, .smooth = true, .session = {1}}));
    std::string digests;
    for (int i = 0; i < 3; ++i) digests += digest_of_instances(unwrap(predictor.predict(frame)));
    return digests;
  });
}

void load_and_run(const Tensor& file, uint64_t choices) {
  test::Random random(choices);
  Tensors inputs;
  bool has_small_task = false;
  const std::optional<double> work = unless_refused([&] {
    const ResourceLimits resource_limits(kLimits);
    const LimitScope scope(resource_limits);
    const Graph graph = read_graph(bytes_of(file), file.owner);
    inputs = make_inputs(graph, random);
    has_small_task =
        graph.task && std::max({graph.task->width, graph.task->height, graph.task->multiple}) <= 64;
    std::vector<Fact> given;
    for (const Tensor& input : inputs) given.push_back(Fact::of(input.type, input.shape));
    return work_of(graph, given);
  });
  if (!work || *work > kMostWork) return;
  const auto model = unless_refused([&] { return unwrap(Model::from_buffer(bytes_of(file), kLimits)); });
  if (!model) return;
  if (has_small_task) predict(*model, random);

  const Isa wanted = random.among({Isa::kScalar, Isa::kAvx2, Isa::kAuto});
  const SessionOptions options{random.among({1, 1, 2, 3, 7}), is_available(wanted) ? wanted : Isa::kAuto};
  Session session = unwrap(Session::create(*model, options));
  const std::optional<Tensors> outputs = run(session, inputs);
  if (random.one_in(4)) compare(outputs, run(session, inputs), "between two runs");
  if (*work > kMostWorkOnReferences) return;
  Session references = unwrap(Session::create(*model, {1, Isa::kReference}));
  compare(outputs, run(references, inputs), "between the kernels and the references");
}

}  // namespace

Tensor sealed(std::span<const uint8_t> file) {
  Tensor copy = Tensor::zeros(DataType::kUint8, {std::ssize(file)});
  std::copy(file.begin(), file.end(), copy.as<uint8_t>());
  auto& header = *copy.as<FileHeader>();
  header.file_bytes = file.size();
  header.checksum = file_checksum(bytes_of(copy));
  return copy;
}

}  // namespace samebit::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-*)
  using namespace samebit;
  // One thread runs the shares of all, so that a finding does not depend on timing.
  omp_set_max_active_levels(0);
  if (size < sizeof(FileHeader)) {
    fuzz::unless_refused([&] { return unwrap(Model::from_buffer(std::as_bytes(std::span(data, size)))); });
    return 0;
  }
  uint64_t choices = 0;
  std::memcpy(&choices, data + offsetof(FileHeader, checksum), sizeof choices);
  fuzz::load_and_run(fuzz::sealed({data, size}), choices);
  return 0;
}
