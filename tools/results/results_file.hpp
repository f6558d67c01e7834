#pragma once

#include "runtime/platform/atomic_file.hpp"
#include "samebit/predictor.hpp"
#include "tools/io/frame_source.hpp"
#include "tools/text/json.hpp"

namespace samebit {

/// For a frame of this size. docs/reference/tasks.md describes it.
Json instances_json(std::span<const Instance> instances, int64_t width, int64_t height);

/// Writes the JSON of `run --results` a frame at a time, so that memory does not grow with their number. The
/// file appears when it is committed.
class ResultsFile {
 public:
  ResultsFile(const std::string& path, const Skeleton& skeleton);

  void add(const SourceFrame& frame, std::span<const Instance> instances);
  /// `faults` say which frames are missing.
  void finish(const std::vector<std::string>& faults);
  void commit() { file_.commit(); }

 private:
  void write(const std::string& part) { file_.append({std::as_bytes(std::span(part))}); }

  AtomicFile file_;
  bool is_empty_ = true;
};

}  // namespace samebit
