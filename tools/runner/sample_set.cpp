#include "tools/runner/sample_set.hpp"

#include <algorithm>

#include "runtime/session/internals.hpp"
#include "tools/runner/idle_options.hpp"

namespace samebit {
namespace {

constexpr size_t kKeptSamples = 4;

void add_new(std::vector<std::string>& all, const std::vector<std::string>& found) {
  for (const std::string& warning : found) {
    if (std::ranges::count(all, warning) == 0) all.push_back(warning);
  }
}

}  // namespace

SampleSet::SampleSet(const Graph& graph, const InputFiles& files, const FrameOptions& images)
    : images_(images),
      fitting_(fitting_for(graph, images.fit == Fit::kNone ? std::nullopt : std::optional(images))),
      defaults_(default_inputs(graph)),
      no_state_(graph),
      state_(graph) {
  const Model model = Internals::make_model(graph);
  inputs_.assign(model.inputs().begin(), model.inputs().end());
  files_ = split_into_samples(inputs_, files, defaults_);
  if (graph.has_state()) session_ = unwrap(Session::create(model));
}

Sample SampleSet::load(size_t index) const {
  if (!session_) return read(index);
  if (index < next_) {
    state_ = no_state_;
    next_ = 0;
  }
  for (; next_ < index; ++next_) {
    const Sample sample = state_.into(read(next_));
    state_.take(sample, copies_of(unwrap(session_->run(views_of(sample)))));
  }
  return state_.into(read(index));
}

Sample SampleSet::read(size_t index) const {
  if (const auto kept = first_few_.find(index); kept != first_few_.end()) return kept->second;
  std::vector<std::string> found;
  std::map<std::string, Mapping> images;
  Sample sample = load_sample(inputs_, files_[index], found, fitting_, &images, defaults_);
  add_new(warnings_, found);
  has_image_ = has_image_ || !images.empty();
  if (index < kKeptSamples) first_few_[index] = sample;
  return sample;
}

void SampleSet::add_warnings(const SessionOptions& session, std::vector<std::string>& warnings) const {
  std::vector<std::string> found = warnings_;
  warn_of_idle_options(images_, has_image_, session, found);
  add_new(warnings, found);
}

}  // namespace samebit
