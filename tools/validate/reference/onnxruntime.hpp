#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/platform/process/child_process.hpp"
#include "samebit/result.hpp"
#include "tools/validate/reference/stored.hpp"

namespace samebit::validation {

/// ONNX Runtime in a Python process, which runs python/samebit/_reference.py and answers in files.
class OnnxRuntime {
 public:
  /// An empty `python` means $SAMEBIT_PYTHON or python3. With `keep_at`, the runs stay and `save` puts them
  /// there.
  OnnxRuntime(const std::string& onnx_path, const std::string& python, const std::string& keep_at,
              int threads);
  OnnxRuntime(const OnnxRuntime&) = delete;
  OnnxRuntime& operator=(const OnnxRuntime&) = delete;
  ~OnnxRuntime();

  /// Such as "ONNX Runtime 1.24.1".
  const std::string& name() const { return name_; }

  struct Request {
    int64_t run = 0;
    std::span<const TensorInfo> inputs;
    std::span<const Tensor> tensors;
    std::vector<std::string> outputs;  ///< All of the ONNX model's own.
    std::vector<std::string> others;   ///< Further tensors to give.
    bool with_layers = false;
  };
  /// Valid until the next run. An error is ONNX Runtime's refusal, in its own words.
  Result<ReferenceRun> run(const Request& request);

  /// Makes `folder` a saved reference, which `save` then moves to its place.
  void finish() const;
  const std::string& folder() const { return folder_; }
  /// Where to write a file now, for it to be at `path` after `save`.
  std::string place_for(const std::string& path) const;
  void save();

 private:
  std::string onnx_path_;
  std::string keep_at_;
  std::string folder_;
  std::string latest_;
  std::string name_;
  std::unique_ptr<ChildProcess> process_;
};

}  // namespace samebit::validation
