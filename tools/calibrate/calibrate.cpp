#include "tools/calibrate/calibrate.hpp"

#include <algorithm>
#include <numeric>

#include "converter/options/notes.hpp"
#include "converter/precision/int8.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "samebit/digest.hpp"
#include "tools/calibrate/input_scales.hpp"
#include "tools/calibrate/weight_rounding.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/runner/layer_by_layer.hpp"

namespace samebit::calibration {
namespace {

constexpr size_t kEnoughSamples = 5;

/// Whether each of its channels is one number throughout, as in a blank picture.
bool is_blank(const Tensor& tensor) {
  constexpr int64_t kMostColours = 4;
  const size_t size = size_of(tensor.type);
  std::set<std::string_view> numbers;
  for (int64_t i = 0, count = tensor.count(); i < count && std::ssize(numbers) <= kMostColours; ++i)
    numbers.emplace(tensor.as<char>() + i * size, size);
  return std::ssize(numbers) <= std::min(kMostColours, std::max<int64_t>(tensor.count() / 64, 1));
}

/// Runs the samples through the float graph, and keeps what the int8 layers read.
class Observer {
 public:
  Observer(const Graph& graph, std::span<const Int8Candidate> layers, int threads)
      : graph_(graph), options_{threads} {
    for (const Int8Candidate& candidate : layers) products_[candidate.layer];
  }

  void add(const Sample& sample) {
    std::vector<Tensor> values = initial_values(graph_, sample);
    std::vector<int> readers = graph_.count_uses();
    std::map<Source, bool> is_taken;
    for (size_t index = 0; index <= products_.rbegin()->first; ++index) {
      const Layer& layer = graph_.layers[index];
      run_layer(graph_, layer, values, options_);
      const auto products = products_.find(index);
      if (const Tensor& input = values[layer.inputs[0]]; products != products_.end() && input) {
        const auto [entry, is_new] = is_taken.try_emplace(source_of(layer));
        if (is_new)
          entry->second =
              tensors_[entry->first].add(input, channel_axis_of(layer.primitive, input.shape.rank()));
        if (entry->second) products->second.add(layer, input, weights_of(layer).shape, options_);
      }
      for (const ValueId id : layer.reads()) {
        if (--readers[id] == 0) values[id] = {};
      }
    }
  }

  Calibration conclude(std::span<const Int8Candidate> layers, const Progress& progress) && {
    std::map<Source, std::vector<const Int8Candidate*>> readers;
    for (const Int8Candidate& candidate : layers)
      readers[source_of(graph_.layers[candidate.layer])].push_back(&candidate);
    Calibration calibration;
    for (const auto& [source, candidates] : readers) {
      if (tensors_[source].samples == 0) continue;
      std::vector<Filters> filters;
      for (const Int8Candidate* candidate : candidates) {
        const Layer& layer = graph_.layers[candidate->layer];
        filters.push_back({{layer.primitive, weights_of(layer).shape}, weights_of(layer).as<float>()});
      }
      const LayerCalibration input = choose_input_scales(tensors_[source], filters);
      for (size_t i = 0; i < candidates.size(); ++i) {
        progress("Rounding the weights", calibration.size(), layers.size());
        LayerCalibration& own = calibration[candidates[i]->name] = input;
        const Layer& layer = graph_.layers[candidates[i]->layer];
        own.source = precision::hash_of_weights(weights_of(layer));
        round_weights(layer, weights_of(layer), std::exchange(products_[candidates[i]->layer], {}), own);
      }
    }
    return calibration;
  }

 private:
  /// A tensor, and whether its channels are its last axis.
  using Source = std::pair<ValueId, bool>;

  static Source source_of(const Layer& layer) { return {layer.inputs[0], layer.as<op::MatMul>() != nullptr}; }
  const Tensor& weights_of(const Layer& layer) const { return graph_.values[layer.inputs[1]].constant; }

  const Graph& graph_;
  SessionOptions options_;
  std::map<Source, TensorStatistics> tensors_;
  std::map<size_t, TermProducts> products_;  ///< By layer.
};

}  // namespace

Calibration calibrate(const Graph& graph, std::span<const Int8Candidate> layers, const Request& request,
                      std::vector<std::string>& warnings) {
  Observer observer(graph, layers, request.threads);
  // A repeat would look like a second sample that reaches no further, and so would cost the headroom.
  std::set<std::string> distinct;
  std::vector<std::string> blank;
  for (size_t i = 0; i < request.taken.size(); ++i) {
    request.progress("Measuring the layers' inputs", i, request.taken.size());
    const Sample sample = request.samples.load(request.taken[i]);
    if (std::ranges::all_of(sample, is_blank)) blank.push_back(request.samples.label(request.taken[i]));
    if (distinct.insert(digest_of(views_of(sample))).second) observer.add(sample);
  }
  if (!blank.empty()) {
    warnings.push_back(
        text("the sample ", blank[0], blank.size() > 1 ? text(" and ", blank.size() - 1, " more are") : " is",
             " constant, and a constant sample says nothing of the ranges that real inputs reach"));
  }
  if (distinct.size() < kEnoughSamples) {
    warnings.push_back(
        text("int8 was calibrated on only ", count_of(std::ssize(distinct), "different sample"),
             ", which is too few: other inputs may pass their ranges, and be clipped. Give about ten"));
  }
  return std::move(observer).conclude(layers, request.progress);
}

Calibrator calibrator_for(const InputFiles& files, const FrameOptions& images, const Progress& progress) {
  if (files.empty()) return nullptr;
  return [=](const Graph& graph, std::span<const Int8Candidate> layers, std::vector<std::string>& warnings) {
    const SampleSet samples(graph, files, images);
    std::vector<size_t> all(samples.size());
    std::iota(all.begin(), all.end(), 0);
    Calibration calibration = calibrate(graph, layers, {samples, all, 0, progress}, warnings);
    samples.add_warnings({}, warnings);
    return calibration;
  };
}

}  // namespace samebit::calibration
