#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <string_view>

#include "converter/writer/writer.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/format/header.hpp"
#include "runtime/format/reader.hpp"

namespace samebit {
namespace {

using File = std::vector<std::byte>;

Graph sample_graph() {
  Graph graph;
  const ValueId x = graph.add_value({"x"});
  const ValueId weights =
      graph.add_value({"w", Tensor::of<float>({4, 3, 2, 1}, std::vector<float>(24, 0.5F))});
  const ValueId shift = graph.add_value({"", Tensor::scalar(-2.0F)});
  const ValueId y = graph.add_value({"y"});
  graph.add_value({"flags", Tensor::list<bool>({true, false, true})});
  graph.add_value({"nothing", Tensor::zeros(DataType::kInt64, {0, 2})});
  op::Conv conv;
  conv.strides = {2, 1};
  conv.dilations = {1, 3};
  conv.pads = {0, 1, 2, 3};
  const Expression add = {
      {.a = 0}, {.a = 1}, float_constant(6), {.opcode = Opcode::kFma, .a = 0, .b = 1, .c = 2}};
  graph.layers.push_back({conv, {x, weights, kAbsent}, {y}, add, {shift}, {{"conv", "Conv"}, {"y", "Add"}}});
  graph.inputs.push_back(
      {"x", x, DataType::kFloat32, Shape{kDynamic, 3, 8, 8}, ImageFormat{{1, 2, 3}, {4, 5, 6}, true, false}});
  graph.outputs.push_back({"result", y});
  return graph;
}

Graph read(const File& file) {
  const auto memory = allocate_aligned(file.size());
  std::copy(file.begin(), file.end(), memory.get());
  return read_graph({memory.get(), file.size()}, memory);
}

/// The message that the file is refused with, or nothing.
std::string refusal(const File& file) {
  const Result<Graph> result = capture([&] { return read(file); });
  return result ? "" : result.error().message;
}

bool refused_for(const File& file, std::string_view cause) {
  return refusal(file).find(cause) != std::string::npos;
}

/// Mends the checksum, as a faulty writer would have.
File resealed(File file) {
  const uint64_t checksum = file_checksum(file);
  std::memcpy(file.data() + offsetof(FileHeader, checksum), &checksum, sizeof checksum);
  return file;
}

template <size_t... kIndex>
std::vector<Primitive> every_primitive(std::index_sequence<kIndex...>) {
  return {Primitive(std::in_place_index<kIndex>)...};
}

TEST_CASE("a graph comes back as it was written") {
  const Graph graph = sample_graph();
  const Graph copy = read(write_graph(graph));

  REQUIRE(copy.values.size() == graph.values.size());
  for (size_t i = 0; i < graph.values.size(); ++i) {
    CHECK(copy.values[i].name == (graph.values[i].constant ? "" : graph.values[i].name));
    REQUIRE(bool(copy.values[i].constant) == bool(graph.values[i].constant));
    if (graph.values[i].constant) CHECK(copy.values[i].constant.same_bits(graph.values[i].constant));
  }
  const Layer& layer = copy.layers.at(0);
  CHECK(layer.as<op::Conv>()->pads == std::vector<int64_t>{0, 1, 2, 3});
  CHECK(layer.inputs == graph.layers[0].inputs);
  CHECK(layer.outputs == graph.layers[0].outputs);
  CHECK(layer.expression == graph.layers[0].expression);
  CHECK(layer.operands == graph.layers[0].operands);
  CHECK(layer.origins == graph.layers[0].origins);
  CHECK(copy.inputs.at(0).shape == graph.inputs[0].shape);
  CHECK(copy.inputs.at(0).image->std == std::vector<float>{4, 5, 6});
  CHECK(copy.inputs.at(0).image->bgr);
  CHECK(copy.outputs.at(0).name == "result");
  CHECK(write_graph(copy) == write_graph(graph));
}

TEST_CASE("every primitive comes back as itself") {
  Graph graph;
  for (const Primitive& primitive : every_primitive(std::make_index_sequence<std::variant_size_v<AnyOp>>())) {
    graph.layers.push_back({primitive});
  }
  const Graph copy = read(write_graph(graph));
  for (size_t i = 0; i < graph.layers.size(); ++i) CHECK(copy.layers.at(i).primitive.index() == i);
}

TEST_CASE("a scalar input is told from one of any rank") {
  Graph graph;
  graph.inputs = {{"scalar", 0, DataType::kInt8, Shape()}, {"any", 1, DataType::kBool}};
  const Graph copy = read(write_graph(graph));
  CHECK(copy.inputs.at(0).shape == Shape());
  CHECK(!copy.inputs.at(1).shape);
}

TEST_CASE("the bytes are the same with every compiler and library") {
  CHECK(hash_bytes(write_graph(sample_graph())) == 642319062817535647U);
}

TEST_CASE("large constants are aligned, and identical ones are stored once") {
  Graph graph = sample_graph();
  const Tensor ones = Tensor::list(std::vector<float>(1000, 1));
  const ValueId first = graph.add_value({"a", ones});
  const ValueId second = graph.add_value({"b", ones.clone()});
  const Graph copy = read(write_graph(graph));
  CHECK(copy.values[first].constant.data == copy.values[second].constant.data);
  CHECK(reinterpret_cast<uintptr_t>(copy.values[first].constant.data) % kAlignment == 0);
}

TEST_CASE("every truncation is refused as one") {
  const File file = write_graph(sample_graph());
  CHECK(refused_for({}, "empty"));
  for (auto end = file.begin() + 1; end != file.end(); ++end)
    CHECK(refused_for({file.begin(), end}, "truncated"));
  File longer = file;
  longer.push_back({});
  CHECK(refused_for(longer, "too long"));
}

TEST_CASE("every flipped bit is refused") {
  File file = write_graph(sample_graph());
  for (size_t bit = 0; bit < file.size() * 8; ++bit) {
    const auto mask = static_cast<std::byte>(1 << bit % 8);
    file[bit / 8] ^= mask;
    CHECK(refused_for(file, bit / 8 < offsetof(FileHeader, graph_bytes) ? ".sbit" : "checksum"));
    file[bit / 8] ^= mask;
  }
}

TEST_CASE("damage behind a sound checksum is refused or harmless") {
  const File file = write_graph(sample_graph());
  std::string refusals;
  for (size_t byte = offsetof(FileHeader, graph_bytes); byte < file.size(); ++byte) {
    for (const int mask : {0x01, 0x04, 0x80}) {
      File damaged = file;
      damaged[byte] ^= static_cast<std::byte>(mask);
      refusals += refusal(resealed(damaged));
    }
  }
  for (const char* cause :
       {"graph runs past", "malformed", "constant runs past", "misaligned", "bool constant", "extent",
        "primitive number", "opcode number", "data type number", "attribute is misaligned"}) {
    CHECK_MESSAGE(refusals.find(cause) != std::string::npos, std::string(cause));
  }
  CHECK(refusals.find("internal error") == std::string::npos);
}

TEST_CASE("an attribute's length is bounded before it is copied") {
  Graph graph = sample_graph();
  graph.layers[0].as<op::Conv>()->pads.resize(2 * kMaxRank + 1);
  CHECK(refused_for(write_graph(graph), "more entries"));
}

TEST_CASE("a picture's statistics come in finite pairs") {
  for (const std::vector<float>& deviations : {std::vector<float>{4, 5}, {4, 5, 0}, {4, 5, INFINITY}}) {
    Graph graph = sample_graph();
    graph.inputs[0].image->std = deviations;
    CHECK(refused_for(write_graph(graph), "mean and std"));
  }
}

TEST_CASE("a newer version asks for an upgrade") {
  File file = write_graph(sample_graph());
  file[offsetof(FileHeader, version)] = static_cast<std::byte>(kFormatVersion + 1);
  CHECK(refused_for(file, "upgrade"));
  // Whatever else has changed in it.
  file.resize(sizeof(FileHeader));
  CHECK(capture([&] { return read(file); }).error().code == ErrorCode::kUnsupported);
}

TEST_CASE("a foreign file is refused, and a Git LFS pointer is named") {
  const auto bytes =
      std::as_bytes(std::span(std::string_view("version https://git-lfs.github.com/spec/v1\n")));
  CHECK(refused_for({bytes.begin(), bytes.end()}, "git lfs pull"));
  CHECK(refused_for(File(100), "not a .sbit model"));
}

}  // namespace
}  // namespace samebit
