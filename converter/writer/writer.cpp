#include "converter/writer/writer.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "model_generated.h"
#include "runtime/base/failure.hpp"
#include "runtime/format/header.hpp"

// The builder lays things out in the order of the calls to it, and C++ leaves the order of a function's
// arguments to the compiler. So each call to the builder here is a statement of its own.
namespace samebit {
namespace {

using flatbuffers::Offset;
using Builder = flatbuffers::FlatBufferBuilder;
using Bytes = std::span<const std::byte>;

/// Half of what a FlatBuffer can address. The builder itself only asserts that it stays within that.
constexpr size_t kMaxGraphBytes = size_t{1} << 30;

/// Places constants one after another, and identical ones once.
class ConstantPool {
 public:
  size_t place(const Tensor& tensor) {
    const Bytes bytes(tensor.as<const std::byte>(), tensor.bytes());
    const uint64_t hash = hash_bytes(bytes);
    for (auto [entry, end] = entries_.equal_range(hash); entry != end; ++entry) {
      const Bytes other = entry->second.bytes;
      if (std::equal(bytes.begin(), bytes.end(), other.begin(), other.end())) return entry->second.offset;
    }
    const size_t offset = align_up(size_, constant_alignment(bytes.size()));
    entries_.insert({hash, {bytes, offset}});
    size_ = offset + bytes.size();
    return offset;
  }

  size_t size() const { return size_; }

  void copy_to(std::byte* start) const {
    for (const auto& [hash, entry] : entries_) {
      std::copy(entry.bytes.begin(), entry.bytes.end(), start + entry.offset);
    }
  }

 private:
  struct Entry {
    Bytes bytes;
    size_t offset;
  };
  std::multimap<uint64_t, Entry> entries_;
  size_t size_ = 0;
};

/// So that earlier releases read every file that they can, and refuse the rest.
uint32_t oldest_version_for(const Graph& graph) {
  const auto is_newer = [](const Layer& layer) {
    const auto* conv = layer.as<op::Conv>();
    return layer.half_totals ||
           (computes_in_halves(layer.precision) && conv && conv->algorithm == op::Algorithm::Winograd);
  };
  return std::ranges::any_of(graph.layers, is_newer) ? 2 : 1;
}

class Writer {
 public:
  std::vector<std::byte> write_file(const Graph& graph) {
    builder_.Finish(write(graph));

    FileHeader header{.version = oldest_version_for(graph)};
    header.graph_bytes = builder_.GetSize();
    header.file_bytes = constants_offset(header) + constants_.size();
    std::vector<std::byte> file(header.file_bytes);
    std::memcpy(file.data(), &header, sizeof header);
    std::memcpy(file.data() + sizeof header, builder_.GetBufferPointer(), header.graph_bytes);
    constants_.copy_to(file.data() + constants_offset(header));
    header.checksum = file_checksum(file);
    std::memcpy(file.data(), &header, sizeof header);
    return file;
  }

 private:
  /// Builds an object unless an equal one is in the file already. Most layers have the attributes and the
  /// expression of an earlier one, and without this they would add 2% to a small model.
  template <class Build>
  auto write_once(const Build& build) {
    scratch_.Clear();
    scratch_.Finish(build(scratch_));
    const std::string bytes(reinterpret_cast<const char*>(scratch_.GetBufferPointer()), scratch_.GetSize());
    const auto [entry, is_new] = written_.try_emplace(bytes);
    if (is_new) entry->second = build(builder_).o;
    return decltype(build(builder_))(entry->second);
  }

  // Empty strings and lists are left out.
  Offset<flatbuffers::String> write(const std::string& string) {
    return string.empty() ? 0 : builder_.CreateSharedString(string);
  }

  template <class T>
  Offset<flatbuffers::Vector<T>> write(const std::vector<T>& list) {
    return list.empty() ? 0 : builder_.CreateVector(list);
  }

  Offset<flatbuffers::Vector<int64_t>> write(const Shape& shape) {
    if (shape.rank() == 0) return 0;
    return write_once([&](Builder& builder) { return builder.CreateVector(shape.begin(), shape.rank()); });
  }

  Offset<flatbuffers::Vector<const fb::Instruction*>> write(const Expression& expression) {
    if (expression.empty()) return 0;
    std::vector<fb::Instruction> steps;
    for (const Instruction& step : expression) {
      steps.emplace_back(static_cast<uint8_t>(step.opcode), static_cast<uint8_t>(step.type), step.a, step.b,
                         step.c, step.bits);
    }
    return write_once([&](Builder& builder) { return builder.CreateVectorOfStructs(steps); });
  }

  Offset<void> write(const Primitive& primitive) {
    return write_once([&](Builder& builder) {
      return std::visit([&]<class Op>(const Op& op) { return Op::TableType::Pack(builder, &op).Union(); },
                        primitive);
    });
  }

  Offset<fb::Constant> write(const Tensor& tensor) {
    if (!tensor) return 0;
    const auto shape = write(tensor.shape);
    return fb::CreateConstant(builder_, static_cast<uint8_t>(tensor.type), shape, constants_.place(tensor));
  }

  Offset<fb::Value> write(const Value& value) {
    // Nothing looks a constant up by name, and their names alone would add 2% to a small model.
    const auto name = write(value.constant ? "" : value.name);
    const auto constant = write(value.constant);
    return fb::CreateValue(builder_, name, constant);
  }

  Offset<fb::Origin> write(const Origin& origin) {
    const auto node = write(origin.node);
    const auto type = write(origin.type);
    return fb::CreateOrigin(builder_, node, type);
  }

  Offset<fb::Image> write(const std::optional<ImageFormat>& image) {
    if (!image) return 0;
    const auto mean = write(image->mean);
    const auto deviation = write(image->std);
    return fb::CreateImage(builder_, mean, deviation, image->bgr, image->channels_last);
  }

  Offset<fb::Input> write(const GraphInput& input) {
    const auto name = write(input.name);
    const auto shape = write(input.shape.value_or(Shape()));
    const auto image = write(input.image);
    return fb::CreateInput(builder_, name, input.value, static_cast<uint8_t>(input.type),
                           input.shape.has_value(), shape, image, input.fed_by, input.fill.has_value(),
                           input.fill.value_or(0));
  }

  Offset<fb::Output> write(const GraphOutput& output) {
    const auto name = write(output.name);
    return fb::CreateOutput(builder_, name, output.value);
  }

  Offset<fb::Layer> write(const Layer& layer);
  Offset<fb::Model> write(const Graph& graph);

  template <class T>
  auto write_tables(const std::vector<T>& items)
      -> Offset<flatbuffers::Vector<decltype(this->write(items.front()))>> {
    std::vector<decltype(write(items.front()))> tables;
    tables.reserve(items.size());
    for (const T& item : items) {
      tables.push_back(write(item));
      if (builder_.GetSize() > kMaxGraphBytes)
        fail(ErrorCode::kUnsupported,
             "the graph takes over 1 GiB without its weights, which no file can hold");
    }
    return write(tables);
  }

  Builder builder_;
  Builder scratch_;
  std::map<std::string, flatbuffers::uoffset_t> written_;
  ConstantPool constants_;
};

Offset<fb::Layer> Writer::write(const Layer& layer) {
  const auto primitive = write(layer.primitive);
  const auto inputs = write(layer.inputs);
  const auto outputs = write(layer.outputs);
  const auto expression = write(layer.expression);
  const auto operands = write(layer.operands);
  const auto origins = write_tables(layer.origins);
  const auto body = layer.body ? write(*layer.body) : 0;
  return fb::CreateLayer(builder_, static_cast<fb::Primitive>(layer.primitive.index() + 1), primitive, inputs,
                         outputs, expression, operands, origins, static_cast<uint8_t>(layer.precision),
                         layer.block, layer.half_totals, body);
}

Offset<fb::Model> Writer::write(const Graph& graph) {
  const auto values = write_tables(graph.values);
  const auto layers = write_tables(graph.layers);
  const auto inputs = write_tables(graph.inputs);
  const auto outputs = write_tables(graph.outputs);
  const auto task = graph.task ? fb::Task::Pack(builder_, graph.task.get()) : 0;
  const auto header = write(graph.onnx_header);
  return fb::CreateModel(builder_, values, layers, inputs, outputs, task, header);
}

}  // namespace

std::vector<std::byte> write_graph(const Graph& graph) { return Writer().write_file(graph); }

}  // namespace samebit
