#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/io/load.hpp"

/// References in files: ONNX's test-data layout, which `--save-reference` extends, or a framework's arrays.
namespace samebit::validation {

/// The reference's tensors for one run. Those between layers stay on disk until they are asked for.
class ReferenceRun {
 public:
  ReferenceRun() = default;
  /// `stored` is a folder of .pb, .npy and .npz files, or one such file. `outputs` are the ONNX model's, in
  /// order, for the files that have only a number.
  ReferenceRun(const DataFile& stored, const std::vector<std::string>& outputs);

  /// Null if the reference does not have it.
  Tensor find(const std::string& name) const;
  bool has(const std::string& name) const { return held_.contains(name) || files_.contains(name); }
  void hold(const std::string& name, Tensor tensor) { held_[name] = std::move(tensor); }

  /// Whether it was made from exactly `input_files`, by a runtime that gave the tensors between layers too.
  bool has_layers() const { return has_layers_; }
  void forget_layers();
  const InputFiles& input_files() const { return input_files_; }

 private:
  std::map<std::string, Tensor> held_;
  std::map<std::string, std::string> files_;
  InputFiles input_files_;
  bool has_layers_ = false;
};

/// The test_data_set_N folders in `path`, or else `path` itself.
std::vector<std::string> list_runs(const std::string& path);

/// What `--save-reference` records beside the runs.
struct Provenance {
  std::string runtime;  ///< Such as "ONNX Runtime 1.24.1". Empty where there is no record.
  std::string model;    ///< The digest of the ONNX file.

  static Provenance read(const std::string& folder);
  void write(const std::string& folder) const;
};
std::string digest_of_file(const std::string& path);

}  // namespace samebit::validation
