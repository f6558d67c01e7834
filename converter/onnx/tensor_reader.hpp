#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "converter/onnx/message.hpp"
#include "converter/onnx/model.hpp"
#include "runtime/platform/mapped_file.hpp"

namespace samebit::onnx {

/// Reads the tensors of one file, wherever their elements are: in typed lists, raw, or in another file.
class TensorReader {
 public:
  /// `owner` keeps the messages' bytes alive, if set. Without a `model_path`, external data is refused.
  TensorReader(std::shared_ptr<const void> owner, std::optional<std::string> model_path)
      : owner_(std::move(owner)), model_path_(std::move(model_path)) {}

  NamedTensor dense(Message message);
  NamedTensor sparse(Message message);

 private:
  using Keys = std::map<std::string, std::string>;

  Tensor external(DataType type, const Shape& shape, Keys& keys);
  const MappedFile& external_file(const std::string& location);

  std::shared_ptr<const void> owner_;
  std::optional<std::string> model_path_;
  std::map<std::string, MappedFile> external_files_;
};

}  // namespace samebit::onnx
