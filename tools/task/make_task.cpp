#include "tools/task/make_task.hpp"

#include <algorithm>
#include <cmath>

#include "converter/image_format.hpp"
#include "converter/signature.hpp"
#include "runtime/base/near_name.hpp"
#include "runtime/task/task_decoder.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/runner/feed.hpp"
#include "tools/runner/task_summary.hpp"
#include "tools/task/description.hpp"
#include "tools/task/heads.hpp"
#include "tools/task/quantized_ends.hpp"
#include "tools/text/table.hpp"
#include "tools/text/words.hpp"

namespace samebit::tasks {
namespace {

class Maker {
 public:
  Maker(const onnx::Model& source, const ConvertOptions& options, const std::optional<FrameOptions>& fitting,
        Conversion& conversion)
      : source_(source),
        options_(options),
        fitting_(fitting),
        conversion_(conversion),
        graph_(conversion.graph) {}

  void make(const Description& description) {
    Fields fields(description, "");
    const Trial trial = try_model(fields, description);
    HeadReader reader(trial, metadata_, *task_, conversion_.notes);
    std::optional<Fields> mask = fields.object("mask"), boxes = fields.object("boxes"),
                          keypoints = fields.object("keypoints"), score = fields.object("score");
    fields.expect(mask || boxes || keypoints, "boxes",
                  R"(, "keypoints" or "mask" must be there, or "extends")");
    if (mask) {
      reader.read_mask(*mask);
      mask->expect((task_->mask->decoder == MaskDecoder::Prototypes) == boxes.has_value(), "decoder",
                   "is \"prototypes\" in a task that has boxes, and only there");
      fields.expect(task_->mask->decoder != MaskDecoder::Labels || !(keypoints || score), "mask",
                    "holds labels, which go with no keypoints and no score");
    }
    if (boxes) reader.read_boxes(*boxes, keypoints.has_value());
    if (keypoints) reader.read_keypoints(*keypoints);
    fields.expect(!(score && boxes), "score", "is for a task without boxes, since those have their own");
    if (score) reader.read_score(*score);
    reader.read_classes(fields);
    if (boxes || score || keypoints)
      task_->min_score = static_cast<float>(fields.number("min_score",
                                                          boxes   ? 0.25
                                                          : score ? 0.5
                                                                  : 0.2,
                                                          0, 1));
    if (boxes) read_tiles(fields, trial);
    read_region(fields);
    for (const std::optional<Fields>* head : {&mask, &boxes, &keypoints, &score}) {
      if (*head) (*head)->finish();
    }
    fields.finish();
    check_decoders(trial);
    conversion_.notes.push_back(
        text("the task is ", task_->name, ":\n  ", join(describe_task(graph_), "\n  ")));
  }

  /// All that comes before the heads.
  Trial try_model(Fields& fields, const Description& description) {
    const bool is_yolo = description.contains("boxes") && description["boxes"].contains("decoder") &&
                         description["boxes"]["decoder"] == "yolo";
    if (is_yolo) metadata_ = read_ultralytics_metadata(source_);
    task_->name = fields.find("name") ? fields.word("name") : "custom";
    read_other_inputs(fields);
    read_picture(fields);
    read_fitting(fields, is_yolo);
    read_output_scales(fields);
    graph_.task = task_;
    return {source_, graph_};
  }

 private:
  /// The members of an object whose keys are the names of tensors.
  static Description members_of(Fields& fields, const std::string& key) {
    const Description* given = fields.find(key);
    fields.expect(!given || given->is_object(), key, "is an object, whose keys name tensors");
    return given ? *given : Description::object();
  }

  template <class Tensors>
  static size_t index_of(Fields& fields, const std::string& key, const Tensors& tensors,
                         const std::string& name) {
    const std::vector<std::string> names = names_of(tensors);
    const auto found = std::ranges::find(names, name);
    fields.expect(found != names.end(), key, "names \"", name, "\", but the model has \"",
                  join(names, "\", \""), "\"", did_you_mean(name, names));
    return found - names.begin();
  }

  void read_other_inputs(Fields& fields) {
    const Description states = members_of(fields, "state"), values = members_of(fields, "inputs");
    for (const auto& state : states.items())
      record_state(state.key(), Fields(states, "state").word(state.key()), graph_);
    for (const auto& value : values.items()) {
      graph_.inputs[index_of(fields, "inputs", graph_.inputs, value.key())].fill =
          Fields(values, "inputs").number(value.key(), 0, -1e30, 1e30);
    }
    std::vector<std::string> free;
    for (int i = 0; i < std::ssize(graph_.inputs); ++i) {
      if (graph_.inputs[i].fill) continue;
      free.push_back(graph_.inputs[task_->input = i].name);
    }
    if (free.size() == 1) return;
    fail(ErrorCode::kInvalidArgument, "a task has one picture, and the model's free inputs are \"",
         join(free, "\", \""),
         R"(". Make each of the others a state with --state, or give it a number in a JSON task's "inputs")");
  }

  /// A task's mean and std say what the float model took. A quantized one wants those numbers in its own
  /// steps.
  void adapt_to_integers(const GraphInput& input, ConvertOptions& picture) const {
    constexpr float kLeeway = 0.02F;
    const std::optional<Quantization> steps = quantization_of_input(source_.graph, input.name);
    const auto is_one_level = [&](float deviation) {
      return std::abs(deviation * steps->scale - 1) < kLeeway;
    };
    if (steps && !picture.std.empty() && std::ranges::all_of(picture.std, is_one_level)) {
      if (picture.mean.empty()) picture.mean = {0};
      for (float& mean : picture.mean) mean = std::ceil(mean - steps->zero_point - 0.5F);
      picture.std = {1};
      // Half a level may have been rounded the way that leaves the type's range.
      const float least = input.type == DataType::kInt8 ? 128 : 0;
      for (float& mean : picture.mean) mean = std::abs(mean - least) <= 1 ? least : mean;
    } else if (input.type != DataType::kInt8 &&
               std::ranges::any_of(picture.std, [](float x) { return x != 1; })) {
      picture.mean = {0};  // The model normalises the pixels itself.
      picture.std = {1};
    }
  }

  void read_picture(Fields& fields) {
    const GraphInput& input = graph_.inputs[task_->input];
    ConvertOptions picture{
        .mean = fields.numbers("mean"), .std = fields.numbers("std"), .bgr = fields.flag("bgr")};
    if (const auto layout = fields.choice("layout", {"nchw", "nhwc"})) picture.channels_last = *layout == 1;
    if (!is_float(input.type)) adapt_to_integers(input, picture);
    if (!options_.mean.empty() || !options_.std.empty()) {
      picture.mean = options_.mean;
      picture.std = options_.std;
    }
    picture.bgr = picture.bgr || options_.bgr;
    if (options_.channels_last) picture.channels_last = options_.channels_last;
    if (picture.mean.empty() && picture.std.empty()) {
      if (is_float(input.type)) {
        fail(ErrorCode::kInvalidArgument,
             "it does not say how pixels are normalised; give --mean and --std, which are 0 ",
             "and 255 for pixels in 0..1, or 0 and 1 for pixels in 0..255");
      }
      picture.std = {1};
    }
    record_image_format(picture, conversion_);
  }

  void read_fitting(Fields& fields, bool is_yolo) {
    constexpr int kLongestSide = 1 << 15, kYoloSide = 640;
    FrameOptions options{
        Fit{fields.choice("fit", {"none", "stretch", "crop", "letterbox", "letterbox-top-left"}).value_or(1)},
        Filter{fields.choice("filter", {"linear", "antialias", "area", "nearest"}).value_or(0)}};
    const auto whole_numbers = [&](const char* key, size_t count, float most) {
      std::vector<float> numbers = fields.numbers(key);
      const auto is_whole = [&](float x) { return x >= 0 && x <= most && x == std::floor(x); };
      fields.expect(
          (numbers.size() <= 1 || numbers.size() == count) && std::ranges::all_of(numbers, is_whole), key,
          "is one whole number from 0 to ", most, ", or ", count, " of them");
      numbers.resize(count, numbers.empty() ? 0 : numbers[0]);
      return std::vector<int>(numbers.begin(), numbers.end());
    };
    std::ranges::copy(whole_numbers("padding", 3, 255), options.padding.begin());
    const std::vector<int> size = whole_numbers("size", 2, kLongestSide);
    options.width = size[0];
    options.height = size[1];
    options.multiple = fields.whole("multiple", 0, 0, kLongestSide);
    if (metadata_) options.multiple = std::max(options.multiple, metadata_->stride);

    const GraphInput& input = graph_.inputs[task_->input];
    const auto is_dynamic = [&](int axis) {
      return !input.shape ||
             (*input.shape)[input.shape->rank() - (input.image->channels_last ? 3 : 2) + axis] == kDynamic;
    };
    if (is_yolo && !fields.find("size")) {
      if (is_dynamic(0)) options.height = metadata_ ? metadata_->height : kYoloSide;
      if (is_dynamic(1)) options.width = metadata_ ? metadata_->width : kYoloSide;
    }
    set_frame_options(*task_, with_fit(options, fitting_));
  }

  void read_output_scales(Fields& fields) {
    std::vector<Quantization> all(graph_.outputs.size());
    for (size_t i = 0; i < all.size(); ++i)
      all[i] = quantization_of_output(source_.graph, graph_.outputs[i].name).value_or(Quantization());
    const Description stated = members_of(fields, "quantization");
    for (const auto& output : stated.items()) {
      Fields own(output.value(), output.key());
      all[index_of(fields, "quantization", graph_.outputs, output.key())] = {
          static_cast<float>(own.number("scale", 1, 1e-30, 1e30)),
          static_cast<float>(own.whole("zero_point", 0, INT16_MIN, UINT16_MAX))};
      own.finish();
    }
    if (std::ranges::count(all, Quantization()) == std::ssize(all)) return;
    for (const auto [scale, zero_point] : all) {
      task_->scales.push_back(scale);
      task_->zero_points.push_back(zero_point);
    }
  }

  void read_tiles(Fields& fields, const Trial& trial) {
    task_->tiles = fields.flag("tiles") && !fitting_;
    if (!task_->tiles) return;
    fields.expect(!graph_.has_state(), "tiles", "cannot go with a state, which belongs to whole frames");
    task_->width = trial.mapping().input_width;
    task_->height = trial.mapping().input_height;
  }

  void read_region(Fields& fields) {
    std::optional<Fields> region = fields.object("region");
    if (!region) return;
    RegionRule& rule = *(task_->region = std::make_unique<RegionRule>());
    if (task_->boxes) {
      const std::vector<std::string>& names = task_->keypoint_names;
      for (const auto& [key, name] : {std::pair("centre", &rule.centre), std::pair("top", &rule.top)}) {
        *name = region->word(key);
        region->expect(std::ranges::count(names, *name) > 0, key, "must name one of the task's keypoints",
                       did_you_mean(*name, names));
      }
    } else {
      rule.scale = static_cast<float>(region->number("scale", 1, 0.01, 100));
    }
    region->finish();
  }

  void check_decoders(const Trial& trial) const {
    std::vector<TensorView> outputs;
    for (const Trial::Output& output : trial.outputs()) outputs.push_back(output.stored.view());
    Selection a_few(checked_task(graph_), {.max_instances = 2});
    a_few.min_score = 0;
    TaskDecoder(*task_, a_few, Isa::kAuto).decode(trial.mapping(), outputs);
  }

  const onnx::Model& source_;
  const ConvertOptions& options_;
  const std::optional<FrameOptions>& fitting_;
  Conversion& conversion_;
  Graph& graph_;
  std::shared_ptr<Task> task_ = std::make_shared<Task>();
  std::optional<UltralyticsMetadata> metadata_;
};

/// The built-in task that the model shows itself to have.
std::string conclude_task(const onnx::Model& source, const ConvertOptions& options, Conversion& conversion) {
  if (const std::optional<UltralyticsMetadata> metadata = read_ultralytics_metadata(source)) {
    const std::map<std::string, std::string> names = {
        {"detect", "yolo"}, {"pose", "yolo-pose"}, {"segment", "yolo-seg"}};
    if (!names.contains(metadata->kind)) {
      fail(ErrorCode::kUnsupported, "the model's Ultralytics metadata says \"", metadata->kind,
           "\", and samebit decodes only detect, pose and segment");
    }
    conversion.notes.push_back(text("the model's Ultralytics metadata says \"", metadata->kind, "\""));
    return names.at(metadata->kind);
  }
  const Result<std::string> found = capture([&] {
    Conversion copy{conversion.graph};
    const Description yolo = preset_task("yolo");
    Fields fields(yolo, "");
    const std::optional<FrameOptions> own_fit;
    return recognize_yolo(Maker(source, options, own_fit, copy).try_model(fields, yolo));
  });
  if (!found || found->empty()) {
    fail(ErrorCode::kInvalidArgument,
         "the model has no Ultralytics metadata, and no output like a YOLO head. Name its task (",
         join(preset_names("tasks"), ", "), "), or describe it in a JSON file");
  }
  conversion.notes.emplace_back(
      "the model has no Ultralytics metadata, but a run of it shows a YOLO head, so its pictures are "
      "prepared as "
      "Ultralytics does");
  return *found;
}

/// A built-in task may have such keys, since it serves many models.
void refuse_idle_keys(const Description& own, const Graph& graph) {
  Fields fields(own, "");
  const FrameOptions options = frame_options_of(*graph.task);
  const std::optional<Shape>& shape = graph.inputs[graph.task->input].shape;
  fields.expect(!fields.find("multiple") || !shape || std::ranges::count(*shape, kDynamic) > 0, "multiple",
                "has no effect, since the input's size is fixed");
  const bool pads = options.fit == Fit::kLetterbox || options.fit == Fit::kLetterboxTopLeft;
  fields.expect(!fields.find("padding") || pads || graph.task->region, "padding",
                "has no effect without a letterbox or a \"region\"");
}

}  // namespace

TaskMaker task_maker(const DataFile& source, const std::optional<FrameOptions>& fitting) {
  return [fitting, label = source.path, own = read_description(source)](
             const onnx::Model& model, const ConvertOptions& options, Conversion& conversion) {
    try {
      const std::string base = lower_case(Fields(own, "").word("extends"));
      Description whole =
          base.empty() ? Description::object()
                       : preset_task(base == "auto" ? conclude_task(model, options, conversion) : base);
      whole.merge_patch(own);
      whole.erase("extends");
      Maker(model, options, fitting, conversion).make(whole);
      if (!fitting) refuse_idle_keys(own, conversion.graph);
    } catch (const Failure& failure) {
      fail(failure.error().code, "--task ", label, ": ", failure.what());
    }
  };
}

}  // namespace samebit::tasks
