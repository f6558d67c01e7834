#include "runtime/c_api/tensor.hpp"

#include <algorithm>

#include "runtime/base/shape.hpp"
#include "runtime/c_api/boundary.hpp"
#include "samebit/digest.hpp"

namespace samebit::c_api {
namespace {

/// The numbers are DataType's, which files store. Any that does not fit becomes one that names no type.
DataType type_of(samebit_type type) {
  return static_cast<DataType>(std::min<uint32_t>(static_cast<uint32_t>(type), UINT8_MAX));
}

}  // namespace

TensorView import_tensor(const samebit_tensor& tensor, const char* name, std::optional<size_t> index) {
  const auto refuse = [&](const std::string& fault) {
    fail(ErrorCode::kInvalidArgument, name, index ? text("[", *index, "]") : "", ": ", fault);
  };
  const DataType type = type_of(tensor.type);
  if (size_of(type) == 0) refuse(text(tensor.type, " is not a samebit_type"));
  if (tensor.rank < 0 || tensor.rank > kMaxRank) {
    refuse(text("the rank must be from 0 to ", kMaxRank, "; given ", tensor.rank));
  }
  if (tensor.rank > 0 && !tensor.shape) refuse("its shape is a null pointer");
  const std::span shape(tensor.shape, static_cast<size_t>(tensor.rank));
  if (std::any_of(shape.begin(), shape.end(), [](int64_t extent) { return extent < 0; })) {
    refuse("its shape has a negative extent");
  }
  if (std::find(shape.begin(), shape.end(), 0) == shape.end()) {
    auto bytes = static_cast<ptrdiff_t>(size_of(type));
    for (const int64_t extent : shape) {
      if (__builtin_mul_overflow(bytes, extent, &bytes)) refuse(text("no memory holds the shape ", shape));
    }
    if (!tensor.data) refuse("its data is a null pointer");
  }
  return {type, shape, tensor.data};
}

samebit_tensor export_tensor(const TensorView& view) {
  return {static_cast<samebit_type>(view.type), static_cast<int32_t>(view.shape.size()), view.shape.data(),
          view.data};
}

}  // namespace samebit::c_api

using namespace samebit;
using namespace samebit::c_api;

size_t samebit_type_size(samebit_type type) { return size_of(type_of(type)); }

const char* samebit_type_name(samebit_type type) { return name_of(type_of(type)); }

samebit_error* samebit_digest(const samebit_tensor* tensors, size_t count, char digest[SAMEBIT_DIGEST_SIZE]) {
  return guard([&] {
    required(digest, "digest") = '\0';
    if (count > 0) require_pointer(tensors, "tensors");
    std::vector<TensorView> views(count);
    for (size_t i = 0; i < count; ++i) views[i] = import_tensor(tensors[i], "tensors", i);
    digest[digest_of(views).copy(digest, SAMEBIT_DIGEST_SIZE - 1)] = '\0';
  });
}
