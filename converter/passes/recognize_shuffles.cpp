#include <algorithm>
#include <numeric>
#include <utility>

#include "converter/passes/editing/selection.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// Reshape, Transpose, Reshape and the pick of one half, with room for a Squeeze or two.
constexpr size_t kMaxSteps = 6;
/// Far above any batch times channel count; it bounds the memory that following them takes.
constexpr int64_t kMaxPlanes = int64_t{1} << 20;

/// Follows the planes of a tensor [N, C, ...] through layers that keep each plane whole, by running those
/// layers on a tensor that has one number for each plane.
class PlaneTracker {
 public:
  PlaneTracker(const Editor& editor, ValueId source) : editor_(editor), source_(editor.extents(source)) {
    if (!editor.fact(source).ranked || source_.rank() < 3) return;
    if (const std::optional<Shape> shape = shrunk(source)) {
      planes_ = Tensor::zeros(DataType::kInt64, *shape);
      std::iota(planes_.as<int64_t>(), planes_.as<int64_t>() + planes_.count(), 0);
    }
  }

  void follow(const Layer& layer) {
    const std::optional<Shape> shape = planes_ ? shrunk(layer.outputs[0]) : std::nullopt;
    if (shape && only_reshapes(layer) && shape->count() == planes_.count()) {
      planes_.shape = *shape;
    } else if (shape && keeps_planes(layer)) {
      std::vector<Tensor> inputs = *editor_.parameters(layer);
      inputs[0] = planes_;
      planes_ = evaluate_primitive(layer.primitive, inputs);
    } else {
      planes_ = {};
    }
  }

  /// The source's channels that `value`, the last one followed, consists of. Empty if it is something else.
  std::vector<int64_t> channels(ValueId value) const {
    Shape shape = editor_.extents(value);
    if (!planes_ || shape.rank() != source_.rank()) return {};
    const int64_t count = std::exchange(shape[1], source_[1]);
    if (shape != source_ || count <= 0) return {};
    const int64_t* planes = planes_.as<int64_t>();
    for (int64_t i = 0; i < planes_.count(); ++i) {
      if (planes[i % count] >= source_[1] || planes[i] != i / count * source_[1] + planes[i % count])
        return {};
    }
    return {planes, planes + count};
  }

 private:
  bool has_dynamic_batch() const { return is_symbol(source_[0]); }

  /// The first of the last axes that make up one plane.
  std::optional<int> plane_axis(ValueId value) const {
    if (!editor_.fact(value).ranked) return std::nullopt;
    const Shape& shape = editor_.extents(value);
    const Shape plane = source_.part(2, source_.rank());
    for (int axis = shape.rank(); axis >= 1; --axis) {
      const Shape last = shape.part(axis, shape.rank());
      if (last == plane || (is_fixed(last) && is_fixed(plane) && last.count() == plane.count())) return axis;
    }
    return std::nullopt;
  }

  static bool is_fixed(const Shape& shape) { return std::none_of(shape.begin(), shape.end(), is_symbol); }

  /// The shape with 1 for the axes of a plane, and for a dynamic batch.
  std::optional<Shape> shrunk(ValueId value) const {
    const std::optional<int> first = plane_axis(value);
    Shape shape = editor_.extents(value);
    if (!first || (has_dynamic_batch() && std::exchange(shape[0], 1) != source_[0])) return std::nullopt;
    std::fill(shape.begin() + *first, shape.end(), 1);
    if (!is_fixed(shape) || shape.count() == 0 || shape.count() > kMaxPlanes) return std::nullopt;
    return shape;
  }

  bool keeps_planes(const Layer& layer) const {
    std::vector<int> touched;
    if (const auto* transpose = layer.as<op::Transpose>()) {
      const std::vector<int64_t> order = transpose_order(*transpose);
      for (int axis = 0; axis < std::ssize(order); ++axis) {
        if (order[axis] != axis) touched.push_back(axis);
      }
    } else if (const auto* gather = layer.as<op::Gather>();
               gather && gather->indexing == op::Indexing::Slices) {
      touched = {resolve_axis(gather->axis, planes_.shape.rank())};
    } else if (const auto axes = sliced_axes(layer, editor_.facts())) {
      touched = *axes;
    } else {
      return false;
    }
    const int first = has_dynamic_batch() ? 1 : 0;
    const int last = *plane_axis(layer.inputs[0]);
    return std::all_of(touched.begin(), touched.end(),
                       [&](int axis) { return axis >= first && axis < last; }) &&
           editor_.parameters(layer);
  }

  const Editor& editor_;
  Shape source_;
  Tensor planes_;  ///< Null once a layer has done something else.
};

bool only_moves(const Layer* layer) {
  return layer && layer->expression.empty() &&
         (only_reshapes(*layer) || layer->as<op::Transpose>() || layer->as<op::Gather>() ||
          layer->as<op::Slice>());
}

/// Whether one Gather would be less work than these steps.
bool is_worth_replacing(const Editor& editor, const std::vector<const Layer*>& steps) {
  if (std::any_of(steps.begin(), steps.end(), [](const Layer* step) { return step->as<op::Transpose>(); })) {
    return true;
  }
  // The parts of a shuffle that is split are best gathered apart, each straight into its place.
  const ValueId shuffled = steps[0]->outputs[0];
  if (steps.size() != 2 || !steps[0]->as<op::Gather>() || editor.is_output(shuffled)) return false;
  const std::vector<const Layer*> readers = editor.readers(shuffled);
  return std::all_of(readers.begin(), readers.end(),
                     [](const Layer* reader) { return reader->as<op::Slice>(); });
}

}  // namespace

/// A run of views and picks that in the end only picks channels becomes one Gather. Spelled out, it would
/// take the tensor out of the channels-last layout and back.
void recognize_shuffles(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    std::vector<const Layer*> steps;
    for (const Layer* step = &layer; only_moves(step) && steps.size() < kMaxSteps;
         step = editor.producer(step->inputs[0])) {
      steps.insert(steps.begin(), step);
      const ValueId source = step->inputs[0];
      PlaneTracker tracker(editor, source);
      for (const Layer* each : steps) tracker.follow(*each);
      const std::vector<int64_t> channels = tracker.channels(layer.outputs[0]);
      if (channels.empty() || editor.is_static(source)) continue;
      if (!is_worth_replacing(editor, steps)) {
        if (steps.size() > 1) return;
        continue;
      }
      Layer gather = gather_layer(editor, source, 1, channels, {});
      for (const Layer* each : steps) add_origins(gather, *each);
      editor.rewrite(layer, std::move(gather));
      return;
    }
  });
}

}  // namespace samebit::passes
