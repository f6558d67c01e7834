// The limits of the C++ API. tests/runtime/test_limits.py has those of the converter and the tools.

#include "runtime/base/limits.hpp"

#include <doctest/doctest.h>

#include "converter/writer/writer.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "samebit/session.hpp"

namespace samebit {
namespace {

using File = std::vector<std::byte>;

constexpr uint64_t kMegabyte = 1 << 20;

ValueId add_layer(Graph& graph, const Primitive& primitive, const std::vector<ValueId>& inputs) {
  const ValueId output = graph.add_value({});
  graph.layers.push_back({primitive, inputs, {output}});
  graph.outputs.push_back({"y", output});
  return output;
}

ValueId add_list(Graph& graph, const std::vector<int64_t>& list) {
  return graph.add_value({"", Tensor::list(list)});
}

/// Its input is value 0.
Graph graph_on(const Shape& shape) {
  Graph graph;
  graph.inputs.push_back({"x", graph.add_value({}), DataType::kFloat32, shape});
  return graph;
}

/// Each layer's result is an output, as large as the input.
File softmaxes(const Shape& shape, int count) {
  Graph graph = graph_on(shape);
  for (int i = 0; i < count; ++i) add_layer(graph, op::Softmax{}, {i});
  return write_graph(graph);
}

Result<std::span<const TensorView>> run_on_zeros(Session& session, const Shape& shape) {
  const Tensor input = Tensor::zeros(DataType::kFloat32, shape);
  const TensorView view = input.view();
  return session.run({&view, 1});
}

template <class T>
void check_refusal(const Result<T>& result, const std::string& part) {
  REQUIRE(!result);
  INFO(result.error().message);
  CHECK(result.error().code == ErrorCode::kLimit);
  CHECK(result.error().message.find(part) != std::string::npos);
}

TEST_CASE("a model at each limit opens, and one beyond it is refused by the limit's name") {
  const File file = softmaxes({100, 50, 2}, 3);
  const Limits exact{.file_bytes = file.size(), .nodes = 3, .rank = 3, .memory_bytes = 40000};
  CHECK(bool(Model::from_buffer(file, exact)));
  const std::pair<uint64_t Limits::*, const char*> fields[] = {{&Limits::file_bytes, "file_bytes"},
                                                               {&Limits::nodes, "nodes"},
                                                               {&Limits::rank, "rank"},
                                                               {&Limits::memory_bytes, "memory_bytes"}};
  for (const auto& [field, name] : fields) {
    Limits lower = exact;
    --(lower.*field);
    check_refusal(Model::from_buffer(file, lower), text("beyond the limit ", name, "=", lower.*field));
  }
}

TEST_CASE("a limit can be raised, as far as samebit can follow") {
  const File file = softmaxes({int64_t{1} << 33}, 1);
  check_refusal(Model::from_buffer(file), "too large");
  CHECK(bool(Model::from_buffer(file, {.memory_bytes = uint64_t{1} << 35})));
  for (const Limits& limits : {Limits{.rank = 13}, Limits{.memory_bytes = UINT64_MAX}})
    CHECK(Model::from_buffer(file, limits).error().code == ErrorCode::kInvalidArgument);
}

TEST_CASE("constants that are computed at load count together") {
  Graph graph;
  const ValueId one = graph.add_value({"", Tensor::scalar(1.0F)});
  for (int i = 0; i < 5; ++i) add_layer(graph, op::Expand{}, {one, add_list(graph, {kMegabyte / 4})});
  const File file = write_graph(graph);
  check_refusal(Model::from_buffer(file, {.memory_bytes = 4 * kMegabyte}), "memory_bytes");
  CHECK(bool(Model::from_buffer(file, {.memory_bytes = 6 * kMegabyte})));
}

TEST_CASE("a name or a list that a file holds once counts each time that it is used") {
  Graph graph = graph_on({1});
  graph.outputs.assign(100, {std::string(20000, 'y'), 0});
  const File file = write_graph(graph);
  CHECK(file.size() < 30000);
  check_refusal(Model::from_buffer(file, {.memory_bytes = kMegabyte}), "the graph alone");
}

TEST_CASE("each session has the memory limit to itself, and is usable after it has met it") {
  const File file = softmaxes({kDynamic}, 4);
  const Model model = unwrap(Model::from_buffer(file, {.memory_bytes = kMegabyte}));
  for (const Isa isa : {Isa::kAuto, Isa::kReference}) {
    // The references hold their results twice, and those of the run before.
    const Shape fitting{isa == Isa::kAuto ? 50000 : 20000};
    Session first = unwrap(Session::create(model, {1, isa}));
    Session second = unwrap(Session::create(model, {1, isa}));
    for (int round = 0; round < 3; ++round) {
      for (Session* session : {&first, &second}) CHECK(bool(run_on_zeros(*session, fitting)));
      check_refusal(run_on_zeros(first, {100000}), "bytes of memory");
      check_refusal(run_on_zeros(first, {300000}), "too large");
    }
  }
}

TEST_CASE("memory that a failed run took does not stop a smaller one") {
  Graph graph = graph_on({kDynamic});
  const ValueId inner = add_layer(graph, op::CumSum{}, {0, add_list(graph, {0})});
  graph.outputs.clear();
  add_layer(graph, op::CumSum{}, {inner, add_list(graph, {0})});
  const File file = write_graph(graph);
  Session session = unwrap(Session::create(unwrap(Model::from_buffer(file, {.memory_bytes = kMegabyte}))));
  // The output of the first fits, and leaves no room for the arena of either.
  check_refusal(run_on_zeros(session, {250000}), "bytes of memory");
  const std::span<const TensorView> outputs = unwrap(run_on_zeros(session, {80000}));
  CHECK(bool(session.run(outputs)));
}

TEST_CASE("a size that comes from data is held to the limit") {
  Graph graph = graph_on({1});
  const ValueId end = graph.add_value({"", Tensor::scalar(1e15F)});
  add_layer(graph, op::Range{}, {0, end, graph.add_value({"", Tensor::scalar(1.0F)})});
  const File file = write_graph(graph);
  Session session = unwrap(Session::create(unwrap(Model::from_buffer(file))));
  check_refusal(run_on_zeros(session, {1}), "Range: a float32 tensor of shape");
}

TEST_CASE("an empty input cannot hide an extent that would overflow") {
  const File file = softmaxes({kDynamic, kDynamic}, 1);
  Session session = unwrap(Session::create(unwrap(Model::from_buffer(file))));
  check_refusal(run_on_zeros(session, {0, int64_t{1} << 60}), "too large");
}

TEST_CASE("working memory is held to the limit before it is multiplied by the threads") {
  // Between its two axes this Resize holds 2^58 elements. Eight threads' worth of that is 0 in 64 bits.
  constexpr int64_t kLong = int64_t{1} << 29;
  const Tensor inputs[] = {{DataType::kFloat32, {kLong, 1}}};
  const Tensor outputs[] = {{DataType::kFloat32, {1, kLong}}};
  check_refusal(capture([&] { return scratch_bytes(op::Resize{}, inputs, outputs); }), "working memory");
}

TEST_CASE("memory counts until it is freed or handed over") {
  const ResourceLimits resource_limits({.memory_bytes = 1000});
  const LimitScope scope(resource_limits);
  std::shared_ptr<std::byte> held = allocate_aligned(600);
  check_refusal(capture([] { return allocate_aligned(401); }), "401 bytes of memory on top of 600");
  check_refusal(capture([] { return allocate_aligned(SIZE_MAX - 100); }), "memory_bytes=1000");
  held.reset();
  held = allocate_aligned(1000);
  stop_counting(held);
  CHECK(*resource_limits.bytes_in_use() == 0);
  held.reset();
  CHECK(*resource_limits.bytes_in_use() == 0);
}

}  // namespace
}  // namespace samebit
