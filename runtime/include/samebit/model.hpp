#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "samebit/limits.hpp"
#include "samebit/result.hpp"
#include "samebit/tensor.hpp"

namespace samebit {

/// A loaded and verified .sbit file. It is immutable: copies are cheap, and any number of threads and
/// sessions may share one.
class Model {
 public:
  /// Maps the file into memory. The file must not change while the model or a session of it lives.
  /// `limits` hold for loading, and then for each session of the model.
  static Result<Model> open(const std::string& path, const Limits& limits = {});

  /// Uses the bytes in place if they are aligned to 64, and copies them otherwise. They must outlive the
  /// model and its sessions.
  static Result<Model> from_buffer(std::span<const std::byte> bytes, const Limits& limits = {});

  std::span<const TensorInfo> inputs() const;
  std::span<const TensorInfo> outputs() const;

 private:
  friend class Session;
  friend struct Internals;
  struct State;
  explicit Model(std::shared_ptr<const State> state);
  std::shared_ptr<const State> state_;
};

}  // namespace samebit
