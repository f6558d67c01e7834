#include "runtime/format/reader.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "model_generated.h"
#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/format/header.hpp"
#include "runtime/platform/mapped_file.hpp"

namespace samebit {
namespace {

using Bytes = std::span<const std::byte>;

[[noreturn]] void fail_damaged(const std::string& cause) {
  fail(ErrorCode::kInvalidModel, "the .sbit file is damaged: ", cause, "; copy or convert it again");
}

[[noreturn]] void fail_unknown(const char* what, int number) {
  fail(ErrorCode::kUnsupported, "the .sbit file uses ", what, " number ", number,
       ", which this build does not know; upgrade samebit");
}

void check_magic(Bytes file) {
  require(!file.empty(), "the file is empty, not a .sbit model");
  if (std::memcmp(file.data(), kFileMagic.data(), std::min(file.size(), kFileMagic.size())) == 0) return;
  const std::string_view contents(reinterpret_cast<const char*>(file.data()), file.size());
  require(!contents.starts_with("version https://git-lfs"),
          "not a .sbit model: this is a Git LFS pointer; fetch the file with `git lfs pull`");
  fail(ErrorCode::kInvalidModel,
       "not a .sbit model: it does not begin with \"SBIT\"; `samebit convert` makes one from an ONNX file");
}

FileHeader read_header(Bytes file) {
  check_magic(file);
  FileHeader header;
  if (file.size() < sizeof header) fail_damaged("it is truncated inside its header");
  std::memcpy(&header, file.data(), sizeof header);

  // The version comes first, since a newer one may mean something else by every other field.
  if (header.version > kFormatVersion) {
    fail(ErrorCode::kUnsupported, "the .sbit file has format version ", header.version,
         ", and this build reads up to version ", kFormatVersion, "; upgrade samebit");
  }
  if (header.version == 0) fail_damaged("its format version is 0");
  if (file.size() != header.file_bytes) {
    fail_damaged(text(file.size() < header.file_bytes ? "it is truncated" : "it is too long", " (",
                      file.size(), " bytes, where its header says ", header.file_bytes, ")"));
  }
  if (file_checksum(file) != header.checksum) fail_damaged("its checksum does not match its contents");
  if (header.graph_bytes >= FLATBUFFERS_MAX_BUFFER_SIZE || constants_offset(header) > file.size()) {
    fail_damaged("its graph runs past its end");
  }
  return header;
}

const fb::Model& verified_model(Bytes graph) {
  const auto* data = reinterpret_cast<const uint8_t*>(graph.data());
  // Each use of a table takes an offset, so a graph with more uses than offsets repeats whole lists of them.
  constexpr flatbuffers::uoffset_t kMaxDepth = 300;  // Two for each loop that the limit on nesting can allow.
  const auto most_tables = static_cast<flatbuffers::uoffset_t>(graph.size() / sizeof(flatbuffers::uoffset_t));
  flatbuffers::Verifier verifier(data, graph.size(), kMaxDepth, most_tables);
  if (!fb::VerifyModelBuffer(verifier)) fail_damaged("its graph is malformed");
  return *fb::GetModel(data);
}

DataType read_type(uint8_t stored) {
  const auto type = static_cast<DataType>(stored);
  if (size_of(type) == 0) fail_unknown("data type", stored);
  return type;
}

/// Copies bytes, since the verifier does not vouch for the alignment of a vector's elements.
template <class T, class Stored>
std::vector<T> copy_list(const flatbuffers::Vector<Stored>* stored) {
  std::vector<T> list(stored ? stored->size() : 0);
  if (!list.empty()) std::memcpy(list.data(), stored->Data(), list.size() * sizeof(T));
  return list;
}

Shape read_shape(const flatbuffers::Vector<int64_t>* stored, int64_t least_extent) {
  const std::vector<int64_t> extents = copy_list<int64_t>(stored);
  for (const int64_t extent : extents) {
    if (extent < least_extent) fail_damaged(text("a tensor has the extent ", extent));
  }
  return Shape(extents);
}

Tensor read_constant(const fb::Constant& stored, Bytes constants, const std::shared_ptr<const void>& owner) {
  Tensor tensor{read_type(stored.type()), read_shape(stored.shape(), 0), nullptr, owner};
  const size_t bytes = tensor.bytes();
  if (stored.offset() > constants.size() || bytes > constants.size() - stored.offset()) {
    fail_damaged("a constant runs past its end");
  }
  if (stored.offset() % constant_alignment(bytes) != 0) fail_damaged("a constant is misaligned");
  const Bytes elements = constants.subspan(stored.offset(), bytes);
  // Loading a bool that is neither 0 nor 1 is undefined behaviour.
  if (tensor.type == DataType::kBool && std::any_of(elements.begin(), elements.end(), [](std::byte element) {
        return element > std::byte{1};
      })) {
    fail_damaged("a bool constant holds something other than 0 and 1");
  }
  tensor.data = const_cast<std::byte*>(elements.data());
  return tensor;
}

/// The generated code that unpacks a list trusts its alignment, and copies it whatever its length.
[[maybe_unused]] void check_list(const flatbuffers::Vector<int64_t>* stored) {
  if (!stored) return;
  if (stored->size() > 2 * kMaxRank) fail_damaged("an attribute has more entries than any tensor has axes");
  if (reinterpret_cast<uintptr_t>(stored->Data()) % alignof(int64_t) != 0)
    fail_damaged("an attribute is misaligned");
}

template <class Table>
const Table& with_checked_lists(const Table& table) {
  if constexpr (requires { table.strides(); }) {
    for (const auto* list : {table.strides(), table.dilations(), table.pads()}) check_list(list);
  }
  if constexpr (requires { table.output_shape(); }) {
    for (const auto* list : {table.output_padding(), table.output_shape()}) check_list(list);
  }
  if constexpr (requires { table.kernel(); }) check_list(table.kernel());
  if constexpr (requires { table.axes(); }) check_list(table.axes());
  if constexpr (requires { table.order(); }) check_list(table.order());
  return table;
}

template <size_t kIndex = 0>
void read_primitive(const fb::Layer& stored, Primitive& primitive) {
  if constexpr (kIndex == std::variant_size_v<AnyOp>) {
    static_assert(kIndex == static_cast<size_t>(fb::Primitive::MAX), "the variant lacks a primitive");
    fail_unknown("primitive", static_cast<int>(stored.primitive_type()));
  } else {
    using Table = typename std::variant_alternative_t<kIndex, AnyOp>::TableType;
    constexpr fb::Primitive kTag = fb::PrimitiveTraits<Table>::enum_value;
    static_assert(static_cast<size_t>(kTag) == kIndex + 1, "the variant is not in the schema's order");
    if (stored.primitive_type() != kTag) return read_primitive<kIndex + 1>(stored, primitive);
    [[maybe_unused]] auto& op = primitive.emplace<kIndex>();
    if constexpr (kIsBuilt<std::variant_alternative_t<kIndex, AnyOp>>)
      with_checked_lists(*static_cast<const Table*>(stored.primitive())).UnPackTo(&op);
  }
}

Expression read_expression(const fb::Layer& stored) {
  Expression expression;
  for (const fb::Instruction& step : copy_list<fb::Instruction>(stored.expression())) {
    if (step.opcode() >= kOpcodeCount) fail_unknown("opcode", step.opcode());
    expression.push_back({static_cast<Opcode>(step.opcode()), read_type(step.type()), step.a(), step.b(),
                          step.c(), step.bits()});
    if (expression.back().type == DataType::kBool && step.bits() > 1) {
      fail_damaged("a bool in an expression is neither 0 nor 1");
    }
  }
  return expression;
}

void check_image(const ImageFormat& image) {
  bool sound = image.mean.size() == image.std.size();
  for (size_t i = 0; sound && i < image.mean.size(); ++i)
    sound = std::isfinite(image.mean[i]) && std::isfinite(image.std[i]) && image.std[i] != 0;
  if (!sound) fail_damaged("a picture's mean and std are not one finite pair for each channel");
}

/// Many tables may share one string or list, so the size of the file does not bound that of their copies.
class GraphReader {
 public:
  GraphReader(Bytes constants, const std::shared_ptr<const void>& owner)
      : constants_(constants), owner_(owner) {}

  Graph read(const fb::Model& model) {
    layers_ += model.layers() ? model.layers()->size() : 0;
    require_within(Limit::kNodes, layers_, "the model has ", layers_, " layers");
    Graph graph;
    graph.values = read_tables(model.values(), [&](const fb::Value& stored) {
      return Value{read_string(stored.name()),
                   stored.constant() ? read_constant(*stored.constant(), constants_, owner_) : Tensor()};
    });
    graph.layers = read_tables(model.layers(), [&](const fb::Layer& stored) { return read_layer(stored); });
    graph.inputs = read_tables(model.inputs(), [&](const fb::Input& stored) { return read_input(stored); });
    graph.outputs = read_tables(model.outputs(), [&](const fb::Output& stored) {
      return GraphOutput{read_string(stored.name()), stored.value()};
    });
    for (const GraphInput& input : graph.inputs) {
      if (input.fed_by >= std::ssize(graph.outputs) || (input.is_state() && !input.fill))
        fail_damaged("a state has no output, or nothing to start from");
    }
    if (model.task()) graph.task = read_task(*model.task());
    graph.onnx_header = read_string(model.onnx_header());
    return graph;
  }

 private:
  std::string read_string(const flatbuffers::String* stored) {
    if (!stored) return {};
    size_.add(stored->size());
    return stored->str();
  }

  template <class T>
  std::vector<T> read_list(const flatbuffers::Vector<T>* stored) {
    if (stored) size_.add(stored->size() * sizeof(T));
    return copy_list<T>(stored);
  }

  template <class Table, class Read, class Item = std::invoke_result_t<Read, const Table&>>
  std::vector<Item> read_tables(const flatbuffers::Vector<flatbuffers::Offset<Table>>* stored,
                                Read read_one) {
    std::vector<Item> list;
    if (!stored) return list;
    size_.add(stored->size() * sizeof(Item));
    list.reserve(stored->size());
    for (const Table* table : *stored) list.push_back(read_one(*table));
    return list;
  }

  Layer read_layer(const fb::Layer& stored) {
    if (!stored.primitive()) fail_damaged("a layer has no primitive");
    Layer layer;
    read_primitive(stored, layer.primitive);
    layer.inputs = read_list(stored.inputs());
    layer.outputs = read_list(stored.outputs());
    layer.expression = read_expression(stored);
    size_.add(layer.expression.size() * sizeof(Instruction));
    layer.operands = read_list(stored.operands());
    layer.origins = read_tables(stored.origins(), [&](const fb::Origin& origin) {
      return Origin{read_string(origin.node()), read_string(origin.type())};
    });
    layer.precision = static_cast<Precision>(stored.precision());
    if (name_of(layer.precision) == nullptr) fail_unknown("precision", stored.precision());
    layer.block = stored.block();
    layer.half_totals = stored.half_totals();
    if (stored.body()) layer.body = std::make_shared<Graph>(read(*stored.body()));
    return layer;
  }

  GraphInput read_input(const fb::Input& stored) {
    GraphInput input{read_string(stored.name()), stored.value(), read_type(stored.type())};
    if (stored.ranked()) input.shape = read_shape(stored.shape(), kDynamic);
    if (const fb::Image* image = stored.image()) {
      input.image = ImageFormat{read_list(image->mean()), read_list(image->deviation()), image->bgr(),
                                image->channels_last()};
      check_image(*input.image);
    }
    input.fed_by = stored.fed_by();
    if (stored.filled()) input.fill = stored.fill();
    return input;
  }

  /// Whoever uses a task checks it, so that one which this build cannot decode does not stop a session.
  std::shared_ptr<const Task> read_task(const fb::Task& stored) {
    if constexpr (!is_built("task")) return std::make_shared<Task>();  // Enough for it to be refused.
    for (const auto* names : {stored.class_names(), stored.keypoint_names()}) {
      for (flatbuffers::uoffset_t i = 0; names && i < names->size(); ++i)
        size_.add(sizeof(std::string) + names->Get(i)->size());
    }
    return std::shared_ptr<const Task>(stored.UnPack());
  }

  Bytes constants_;
  const std::shared_ptr<const void>& owner_;
  size_t layers_ = 0;  ///< With those in loops.
  GraphSize size_;
};

}  // namespace

Graph read_graph(Bytes bytes, const std::shared_ptr<const void>& owner) {
  const FileHeader header = read_header(bytes);
  return GraphReader(bytes.subspan(constants_offset(header)), owner)
      .read(verified_model(bytes.subspan(sizeof header, header.graph_bytes)));
}

Graph read_graph_file(const std::string& path) {
  const MappedFile file = map_file(path);
  try {
    return read_graph(file.bytes, file.owner);
  } catch (const Failure& failure) {
    fail(failure.error().code, path, ": ", failure.error().message);
  }
}

}  // namespace samebit
