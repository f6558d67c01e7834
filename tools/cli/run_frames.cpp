#include <algorithm>
#include <chrono>

#include "converter/options/notes.hpp"
#include "runtime/platform/process/command.hpp"
#include "runtime/platform/temporaries.hpp"
#include "runtime/session/internals.hpp"
#include "runtime/task/sequence.hpp"
#include "runtime/vision/picture_input.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/run.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/output_files.hpp"
#include "tools/io/paths.hpp"
#include "tools/results/draw.hpp"
#include "tools/results/drawings.hpp"
#include "tools/results/results_file.hpp"
#include "tools/runner/feed.hpp"
#include "tools/runner/idle_options.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

void refuse_if(bool condition, const char* message) {
  if (condition) fail(ErrorCode::kInvalidArgument, message);
}

bool is_tensor_file(const std::string& path) {
  return std::ranges::count(kTensorExtensions, extension_of(path)) > 0;
}

/// The input that the frames are for, in a model that has no task to say so.
int find_picture_input(const Model& model, const InputFiles& sources, const std::vector<Tensor>& given) {
  for (const InputFile& source : sources) {
    if (!source.input.empty()) return static_cast<int>(find_input(model.inputs(), source.input));
  }
  const auto free = std::ranges::find(given, nullptr, &Tensor::data);
  refuse_if(free == given.end(), "no input is left for the frames");
  return static_cast<int>(free - given.begin());
}

/// The model with the user's fit. One without a task gets one that decodes nothing.
Model with_task(const Model& model, const RunFlags& flags, int picture, std::vector<std::string>& warnings) {
  Graph graph = Internals::graph(model);
  const std::optional<FrameOptions> fit = parse_fit(flags.images);
  refuse_if(
      graph.task && graph.task->tiles && !fit && flags.folder && flags.decoding != ResultFlags(),
      "-o saves the outputs of one run, and this task has one for each tile; with --fit it has no tiles");
  if (graph.task && !fit && !flags.folder) return model;
  const auto task = graph.task ? std::make_shared<Task>(*graph.task) : std::make_shared<Task>();
  tasks::set_frame_options(*task, fitting_for(graph, fit));
  task->tiles = false;
  if (!graph.task) {
    constexpr float kUnscaled[] = {1};
    const TensorInfo& input = model.inputs()[task->input = picture];
    const bool is_raw = frames::lacks_normalisation(input);
    graph.inputs[picture].image =
        frames::with_format(input, {.std = std::span(kUnscaled, is_raw ? 1 : 0)}).image;
    if (is_raw) warnings.push_back(raw_pixels_warning(input));
  }
  graph.task = task;
  return Internals::make_model(std::move(graph));
}

PredictorOptions parse_result_flags(const RunFlags& flags) {
  const ResultFlags& own = flags.decoding;
  const auto share = [](const char* flag, const std::string& number) {
    if (number.empty()) return std::optional<float>();
    const double value = parse_number(flag, number);
    if (value < 0 || value > 1)
      fail(ErrorCode::kInvalidArgument, flag, " is ", value, ", but is from 0 to 1");
    return std::optional(static_cast<float>(value));
  };
  PredictorOptions options{.min_score = share("--min-score", own.min_score),
                           .max_overlap = share("--max-overlap", own.max_overlap),
                           .labels = split_list(own.labels),
                           .track = own.track,
                           .smooth = own.smooth,
                           .session = parse_session_flags(flags.session)};
  options.max_instances = parse_count("--max-instances", own.max_instances).value_or(options.max_instances);
  if (!own.detector.empty()) options.detector = open_model(own.detector);
  refuse_if(options.detector && !Internals::graph(*options.detector).task,
            "the --detector has no task; convert it with --task");
  refuse_if(options.detector && flags.folder,
            "-o saves the outputs of one run, and with --detector there is one for each person");
  refuse_if(!own.style.empty() && own.draw.empty(), "--style says how to draw, so it needs --draw");
  refuse_if(own.results == "-", "--results names a file; for one picture, --json prints the instances");
  refuse_if(flags.count_subnormals, "--count-subnormals is for one run that only saves its outputs with -o");
  return options;
}

void check_targets(const RunFlags& flags, const InputFiles& files, const FrameSource& source) {
  std::vector<std::string> taken = source.pictures();
  taken.insert(taken.end(), {flags.model, flags.decoding.detector});
  for (const InputFile& file : files) taken.push_back(file.path);
  for (const std::string& target : {flags.decoding.results, flags.decoding.draw}) {
    if (target.empty() || is_folder(target)) continue;
    if (std::ranges::any_of(taken, [&](const std::string& path) { return is_same_file(path, target); }))
      fail(ErrorCode::kInvalidArgument, target,
           ": this run reads or writes that file already; name another to write");
    taken.push_back(target);
  }
}

std::string instance_table(std::span<const Instance> instances, const Skeleton& skeleton) {
  if (instances.empty()) return "Found nothing.\n";
  std::vector<Row> rows;
  for (const Instance& instance : instances) {
    std::vector<std::string> sides;
    for (const float side : {instance.box.x0, instance.box.y0, instance.box.x1, instance.box.y1})
      sides.push_back(format_fixed(side, 0));
    const auto seen = std::ranges::count_if(
        instance.keypoints, [&](const Keypoint& point) { return point.score >= skeleton.min_score; });
    rows.push_back(
        {label_text(instance), format_fixed(instance.score, 2), text("[", join(sides, ", "), "]"),
         instance.keypoints.empty() ? "" : text(seen, " of ", instance.keypoints.size(), " keypoints seen")});
  }
  return text("Found ", count_of(std::ssize(instances), "instance"), ":\n", format_table("<><<", rows));
}

/// Takes each frame through the model, and on to the files that the flags ask for.
class FrameRun {
 public:
  FrameRun(const RunFlags& flags, const Model& model, const PredictorOptions& options,
           const std::vector<Tensor>& given, FrameSource& source)
      : flags_(flags),
        model_(model),
        source_(source),
        style_(Style{choose("--style", flags.decoding.style, {"overlay", "cutout"})}),
        sequence_(model, options, given, flags.folder.has_value()) {
    refuse_if(style_ == Style::kCutout && !sequence_.task().mask,
              "a cut-out needs masks, and this model's task gives none");
    print_notice(sequence_.stage().session());
    if (!flags.decoding.results.empty()) results_.emplace(flags.decoding.results, sequence_.skeleton());
    if (!flags.decoding.draw.empty())
      drawings_.emplace(flags.decoding.draw, source, style_ == Style::kCutout);
  }

  void run() {
    const int64_t most = parse_count("--max-frames", flags_.max_frames).value_or(INT32_MAX);
    const auto start = std::chrono::steady_clock::now();
    ProgressLine line;
    const auto on_fault = [&](const std::string& fault) {
      line.clear();
      print_message("error", faults_.emplace_back(fault));
    };
    std::set<std::string> said;  // The second model of two may first run at any frame.
    std::optional<StopRequest> stop;
    if (!source_.is_one_picture()) stop.emplace();
    for (SourceFrame frame; frames_ < most && !StopRequest::is_made() && source_.read(frame, on_fault);) {
      take(frame, on_fault);
      for (const Session* session : sequence_.sessions()) print_choice_and_advice(*session, &said);
      seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      if (!source_.is_one_picture()) line.show_frames(frames_, source_.pictures().size(), seconds_);
    }
    // Ctrl-C is how a camera's run is meant to end.
    if (StopRequest::is_made() && !source_.is_camera())
      on_fault(text("interrupted after ", count_of(frames_, "frame")));
    if (frames_ == 0) fail(ErrorCode::kInvalidArgument, "no frame could be done, so nothing was written");
  }

  void conclude(const Model& whole_frames) {
    sequence_.save_pipeline_caches();
    if (results_) results_->finish(faults_);
    if (drawings_) drawings_->finish();
    Json& json = printout_.json;
    json.set("frame_count", frames_);
    json.set("instance_count", instances_);
    json.set("frames_per_second", static_cast<double>(frames_) / seconds_);
    json.set("errors", faults_);
    const Session& session = sequence_.stage().session();
    if (!session.choice().empty()) json.set("device", session.device().id);
    if (session.device().id != "cpu") {
      const Graph& graph = Internals::graph(whole_frames);
      report_layers_on_host(graph, session, json);
      if (graph.has_state()) json.set("state_on_device", Internals::has_state_on_device(session));
    }
    if (!source_.is_one_picture()) {
      printout_.listing +=
          text("Ran ", count_of(frames_, "frame"), " at ",
               format_fixed(static_cast<double>(frames_) / seconds_, 1), " frames per second",
               decodes() ? text(", and found ", count_of(instances_, "instance")) : "", ".\n");
    }
    for (const std::string& path : {flags_.decoding.results, flags_.decoding.draw,
                                    source_.is_one_picture() ? "" : flags_.folder.value_or("")})
      printout_.listing += path.empty() ? "" : text("Wrote ", path, "\n");
    print_result(flags_.json ? json.dump() : printout_.listing);
    const SignalsHeld held;
    for (AtomicFile& file : outputs_) file.commit();
    if (results_) results_->commit();
    if (drawings_) drawings_->commit();
    if (!faults_.empty())
      fail(ErrorCode::kInvalidArgument, "not all of the input could be done; what was written has ",
           count_of(frames_, "frame"));
  }

 private:
  bool decodes() const {
    return sequence_.task().boxes || sequence_.task().keypoints || sequence_.task().mask;
  }

  void take(SourceFrame& frame, const std::function<void(const std::string&)>& on_fault) {
    const auto instances = capture([&] { return sequence_.predict(frame.image.frame(), frame.seconds); });
    if (!instances) {
      // Among pictures, one may have a size that the model refuses.
      const std::string fault = text(frame.path, frame.path.empty() ? "" : ": ", instances.error().message);
      if (source_.is_one_picture() || source_.is_moving()) fail(instances.error().code, fault);
      return on_fault(fault);
    }
    if (frame.image.had_transparency)
      print_message("warning", frame.path + ": the image's transparency is ignored");
    if (flags_.folder) save_outputs(frame);
    if (results_) results_->add(frame, *instances);
    if (drawings_) {
      draw_instances(frame.image, *instances, sequence_.skeleton(), style_);
      drawings_->add(frame);
    }
    ++frames_;
    instances_ += std::ssize(*instances);
    if (!source_.is_one_picture() || !decodes()) return;
    printout_.json.set("instances", instances_json(*instances, frame.image.width, frame.image.height));
    printout_.listing += instance_table(*instances, sequence_.skeleton());
  }

  /// Each of several frames gets a folder of its own.
  void save_outputs(const SourceFrame& frame) {
    std::string folder = *flags_.folder;
    if (!source_.is_one_picture()) folder = path_in(folder, names_.next(frame));
    make_folder(folder);
    const std::vector<std::string> paths = output_paths(folder, model_.outputs());
    outputs_ = write_outputs(paths, sequence_.stage().outputs());
    if (source_.is_one_picture()) {
      printout_ = describe_outputs(model_, sequence_.stage().outputs(), paths);
      return;
    }
    for (AtomicFile& file : std::exchange(outputs_, {})) file.commit();
  }

  const RunFlags& flags_;
  const Model& model_;
  FrameSource& source_;
  Style style_;
  tasks::Sequence sequence_;
  std::optional<ResultsFile> results_;
  std::optional<Drawings> drawings_;
  std::vector<AtomicFile> outputs_;
  FrameNames names_;
  Printout printout_{Json::object({})};
  std::vector<std::string> faults_;
  int64_t frames_ = 0;
  int64_t instances_ = 0;
  double seconds_ = 0;
};

}  // namespace

void run_frames(const RunFlags& flags, const Model& model, const InputFiles& files) {
  PredictorOptions options = parse_result_flags(flags);
  InputFiles sources, tensors;
  for (const InputFile& file : files) (is_tensor_file(file.path) ? tensors : sources).push_back(file);
  refuse_if(sources.empty(),
            "give --input a picture, a folder of pictures, a video or a camera; a tensor has no frame to put "
            "results in");

  std::vector<std::string> warnings;
  const Model& seeing = options.detector ? *options.detector : model;
  const Graph& graph = Internals::graph(seeing);
  const std::vector<Tensor> given =
      load_inputs(seeing.inputs(), tensors, warnings, {}, nullptr, default_inputs(graph));
  const int picture =
      graph.task ? tasks::checked_task(graph).input : find_picture_input(seeing, sources, given);
  std::vector<std::string> names;
  for (const InputFile& source : sources) {
    if (given[picture] ||
        (!source.input.empty() && static_cast<int>(find_input(seeing.inputs(), source.input)) != picture)) {
      fail(ErrorCode::kInvalidArgument, "the frames are for input \"", seeing.inputs()[picture].name,
           "\" alone, and any other takes a tensor; name it, as in --input NAME=FILE.npy");
    }
    names.push_back(source.path);
  }
  const Model fitted = with_task(seeing, flags, picture, warnings);
  if (options.detector) options.detector = fitted;

  FrameSource source(names, warnings);
  check_targets(flags, files, source);
  refuse_if(source.is_one_picture() && (options.track || options.smooth),
            "--track and --smooth need more than one picture");
  options.track = options.track || source.is_moving();
  warn_of_idle_options(parse_image_flags(flags.images), true, options.session, warnings);
  print_messages("warning", warnings);
  FrameRun run(flags, options.detector ? model : fitted, options, given, source);
  run.run();
  run.conclude(fitted);
}

}  // namespace samebit
