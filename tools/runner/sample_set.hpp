#pragma once

#include <map>

#include "runtime/graph/graph.hpp"
#include "samebit/session.hpp"
#include "tools/io/samples.hpp"
#include "tools/runner/feed.hpp"

namespace samebit {

/// One tensor for each input of a model.
using Sample = std::vector<Tensor>;

/// Samples that are read when they are needed, so that any number of them fit in memory. For a graph with
/// states they are a sequence, and each has the states that the graph gave on the one before.
class SampleSet {
 public:
  SampleSet(const Graph& graph, const InputFiles& files, const FrameOptions& images);

  size_t size() const { return files_.size(); }
  Sample load(size_t index) const;
  std::string label(size_t index) const { return label_of(files_[index]); }

  /// Adds what reading them so far has shown, and the options that had nothing to act on.
  void add_warnings(const SessionOptions& session, std::vector<std::string>& warnings) const;

 private:
  Sample read(size_t index) const;

  std::vector<TensorInfo> inputs_;
  std::vector<InputFiles> files_;
  FrameOptions images_;  ///< As given.
  FrameOptions fitting_;
  std::vector<Tensor> defaults_;
  const CarriedState no_state_;
  mutable std::optional<Session> session_;  ///< Only for a graph with states,
  mutable CarriedState state_;              ///< which are those for the sample `next_`.
  mutable size_t next_ = 0;
  mutable std::map<size_t, Sample> first_few_;
  mutable std::vector<std::string> warnings_;
  mutable bool has_image_ = false;
};

}  // namespace samebit
