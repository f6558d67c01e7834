#include "runtime/c_api/model.hpp"

#include "runtime/c_api/boundary.hpp"

using namespace samebit;
using namespace samebit::c_api;

namespace {

static_assert(SAMEBIT_DYNAMIC == kDynamic);

std::vector<samebit_model::Description> describe(std::span<const TensorInfo> tensors) {
  std::vector<samebit_model::Description> descriptions(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorInfo& tensor = tensors[i];
    auto& [info, image] = descriptions[i];
    info = {tensor.name.c_str(), static_cast<samebit_type>(tensor.type), SAMEBIT_DYNAMIC, nullptr, nullptr};
    if (tensor.shape) {
      info.rank = static_cast<int32_t>(tensor.shape->size());
      info.shape = tensor.shape->data();
    }
    if (const std::optional<ImageFormat>& format = tensor.image) {
      image = {format->mean.size(), format->mean.data(), format->std.data(), format->bgr,
               format->channels_last};
      info.image = &image;
    }
  }
  return descriptions;
}

Limits limits_of(const samebit_model_options* given) {
  const samebit_model_options options = read_sized(given, &samebit_model_options::memory_bytes, "options");
  Limits limits;
  if (options.file_bytes != 0) limits.file_bytes = options.file_bytes;
  if (options.nodes != 0) limits.nodes = options.nodes;
  if (options.rank != 0) limits.rank = options.rank;
  if (options.memory_bytes != 0) limits.memory_bytes = options.memory_bytes;
  if (options.loop_rounds != 0) limits.loop_rounds = options.loop_rounds;
  return limits;
}

}  // namespace

samebit_model::samebit_model(Model loaded)
    : model(std::move(loaded)), inputs(describe(model.inputs())), outputs(describe(model.outputs())) {}

samebit_error* samebit_model_open(const char* path, const samebit_model_options* options,
                                  samebit_model** model) {
  return guard([&] {
    samebit_model*& result = result_slot(model, "model");
    require_pointer(path, "path");
    result = new samebit_model(unwrap(Model::open(path, limits_of(options))));
  });
}

samebit_error* samebit_model_from_buffer(const void* bytes, size_t size, const samebit_model_options* options,
                                         samebit_model** model) {
  return guard([&] {
    samebit_model*& result = result_slot(model, "model");
    require_pointer(bytes, "bytes");
    result = new samebit_model(
        unwrap(Model::from_buffer({static_cast<const std::byte*>(bytes), size}, limits_of(options))));
  });
}

void samebit_model_free(samebit_model* model) { delete model; }

size_t samebit_model_input_count(const samebit_model* model) { return model ? model->inputs.size() : 0; }

size_t samebit_model_output_count(const samebit_model* model) { return model ? model->outputs.size() : 0; }

const samebit_tensor_info* samebit_model_input(const samebit_model* model, size_t index) {
  return index < samebit_model_input_count(model) ? &model->inputs[index].info : nullptr;
}

const samebit_tensor_info* samebit_model_output(const samebit_model* model, size_t index) {
  return index < samebit_model_output_count(model) ? &model->outputs[index].info : nullptr;
}
