// The only file that includes CLI11, which takes long to compile. Flags arrive here as text, and
// flags.hpp gives them their meaning.
#include "tools/cli/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "converter/importers/table.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/base/near_name.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/platform/process/command.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/io/paths.hpp"

namespace samebit {
namespace {

constexpr int kGoalMissed = 1;
constexpr int kBadUsageOrInput = 2;

/// Adds a subcommand that calls `action` with its flags, and returns both for the flags to be declared.
template <class Flags>
std::pair<CLI::App&, Flags&> add_command(CLI::App& app, const char* name, const char* description,
                                         void (*action)(const Flags&)) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* command = app.add_subcommand(name, description);
  const auto limits = std::make_shared<std::vector<std::string>>();
  if constexpr (!std::is_same_v<Flags, DevicesFlags> && !std::is_same_v<Flags, SelfTestFlags>) {
    command
        ->add_option("--limit", *limits,
                     "file_bytes, nodes, rank, nesting, loop_rounds, image_pixels or memory_bytes")
        ->type_name("NAME=N[K|M|G|T]")
        ->allow_extra_args(false);
  }
  command->final_callback([flags, limits, action] {
    const ResourceLimits resource_limits = parse_limits(*limits);
    const LimitScope scope(resource_limits);
    action(*flags);
  });
  return {*command, *flags};
}

void add_input_shapes(CLI::App& command, std::vector<std::string>& shapes) {
  command.add_option("--input-shape", shapes, "Set an input's extents; ? leaves one dynamic")
      ->type_name("[NAME=]1,3,H,W")
      ->allow_extra_args(false);
}

void add_model_and_inputs(CLI::App& command, std::string& model, std::vector<std::string>& inputs) {
  command.add_option("model", model, "The converted model")->type_name("MODEL.sbit");
  command.add_option("-i,--input", inputs, "A .npy, .npz or .pb tensor, or a PNG, JPEG, WebP or PPM image")
      ->type_name("[NAME=]FILE");
  // --input takes any number of files, so it also takes a model that follows it.
  command.parse_complete_callback([&model, &inputs] {
    if (!model.empty()) return;
    const auto found = std::find_if(inputs.begin(), inputs.end(),
                                    [](const std::string& path) { return extension_of(path) == ".sbit"; });
    if (found == inputs.end()) throw CLI::RequiredError("model");
    model = *found;
    inputs.erase(found);
  });
}

void add_image_flags(CLI::App& command, ImageFlags& flags) {
  command
      .add_option("--fit", flags.fit,
                  "For an image of another size: stretch, crop, letterbox or letterbox-top-left")
      ->type_name("FIT");
  command
      .add_option("--filter", flags.filter,
                  "linear (OpenCV's; default), antialias (Pillow's), area or nearest")
      ->type_name("FILTER");
  command.add_option("--padding", flags.padding, "A letterbox's colour; default: 0")->type_name("R,G,B");
}

void add_session_flags(CLI::App& command, SessionFlags& flags) {
  command.add_option("--threads", flags.threads, "Default: one for each core")->type_name("N");
  command.add_option("--cores", flags.cores, "auto (default), all, big, little, or a list such as 0,4-7")
      ->type_name("CORES");
  command.add_option("--isa", flags.isa, "auto (default), scalar, avx2, avx512, neon or reference")
      ->type_name("ISA");
  command
      .add_option("--device", flags.device,
                  "cpu (default), vulkan, vulkan:N as `samebit devices` lists, or auto")
      ->type_name("DEVICE");
  command.add_option("--numerics", flags.numerics, "exact (default), or relaxed for a GPU's own arithmetic")
      ->type_name("MODE");
  command
      .add_option("--pipeline-cache", flags.pipeline_cache, "Keep a GPU's compiled pipelines in this file")
      ->type_name("FILE");
}

void add_json(CLI::App& command, bool& json) { command.add_flag("--json", json, "Print the result as JSON"); }

void add_running_flags(CLI::App& command, RunningFlags& flags) {
  add_image_flags(command, flags.images);
  add_session_flags(command, flags.session);
  add_json(command, flags.json);
}

void add_conversion_flags(CLI::App& command, ConvertFlags& flags) {
  command.add_option("model", flags.model, "The ONNX model")->type_name("IN.onnx")->required();
  add_input_shapes(command, flags.input_shapes);
  command.add_option("--outputs", flags.outputs, "ONNX tensors to make the outputs")
      ->type_name("A,B")
      ->allow_extra_args(false);
  command.add_option("--mean", flags.mean, "Subtracted from an image's pixels, which are 0..255")
      ->type_name("A,B,C");
  command.add_option("--std", flags.std, "Divides an image's pixels, after the mean")->type_name("A,B,C");
  command.add_flag("--bgr", flags.bgr, "The model takes blue first; --mean and --std are in that order");
  command.add_option("--layout", flags.layout, "Where an image's channels go; default: by the input's shape")
      ->type_name("nchw|nhwc");
  command
      .add_option("--convolution", flags.convolutions,
                  "direct rules out Winograd, everywhere or by pattern; default: auto")
      ->type_name("[PATTERN=]direct|auto")
      ->allow_extra_args(false);
  command
      .add_option("--task", flags.task,
                  "How frames are fitted and outputs decoded: auto, a name such as yolo-pose, or a JSON file")
      ->type_name("TASK");
  command.add_option("--state", flags.states, "An output that becomes an input on the next frame")
      ->type_name("OUT=IN")
      ->allow_extra_args(false);
  command.add_flag("--no-optimize", flags.no_optimize, "Leave out the graph passes, to isolate a fault");
}

void add_output(CLI::App& command, ConvertFlags& flags) {
  command.add_option("-o,--output", flags.output, "The file to write")->type_name("OUT.sbit")->required();
}

void add_precision_flags(CLI::App& command, ConvertFlags& flags) {
  command
      .add_option("--precision", flags.precision, "Of every layer: fp32 (default), fp16, fp16-math or int8")
      ->type_name("P");
  command
      .add_option("--layer", flags.layers, "Override it by node glob, tensor name or op:Type; the last wins")
      ->type_name("PATTERN=P")
      ->allow_extra_args(false);
  command.add_option("--calibrate", flags.samples, "Samples for int8: tensors, images or folders of them")
      ->type_name("[NAME=]FILE");
  command.add_option("--plan", flags.plan, "Read these choices from a file; flags apply on top")
      ->type_name("PLAN.json");
}

void add_budget_flags(CLI::App& command, BudgetFlags& flags, const char* about_error) {
  command.add_option("--max-error", flags.max_error, about_error)->type_name("E");
  command.add_option("--min-agreement", flags.min_agreement, "The share of labels that must stay")
      ->type_name("A");
  command.add_option("--max-keypoint-shift", flags.max_keypoint_shift, "In the input's pixels")
      ->type_name("PIXELS");
  command.add_option("--min-iou", flags.min_iou, "Of a task's boxes and masks; default: 0.9")->type_name("A");
  command.add_option("--max-score-change", flags.max_score_change, "Of a task's instances; default: 0.05")
      ->type_name("S");
  command.add_option("--kind", flags.kinds, "Say what an output holds, where the guess is wrong")
      ->type_name("[OUTPUT=]KIND")
      ->allow_extra_args(false);
}

void add_convert(CLI::App& app) {
  auto [command, flags] =
      add_command(app, "convert", "Turn an ONNX model into a .sbit file", convert_command);
  add_output(command, flags);
  add_conversion_flags(command, flags);
  add_precision_flags(command, flags);
  add_image_flags(command, flags.images);
}

void add_validate(CLI::App& app) {
  auto [command, flags] = add_command(
      app, "validate", "Compare with ONNX Runtime, and name the layer at fault", validate_command);
  command.add_option("--model", flags.model, "The converted file; default: convert with the flags below")
      ->type_name("MODEL.sbit");
  command.add_option("-i,--input", flags.inputs, "Tensors, images or folders of them; default: seeded noise")
      ->type_name("[NAME=]FILE");
  command.add_option("--reference", flags.reference, "Stored results, in place of ONNX Runtime")
      ->type_name("DIR");
  command.add_option("--save-reference", flags.save_reference, "Store ONNX Runtime's results")
      ->type_name("DIR");
  command.add_option("--report", flags.report, "Also write a page with plots and pictures")
      ->type_name("OUT.html");
  command.add_flag("--all-layers", flags.all_layers, "List every layer, not only those that stand out");
  add_budget_flags(command, flags.budget, "Of each output against the reference");
  add_running_flags(command, flags);
  add_conversion_flags(command, flags.conversion);
  add_precision_flags(command, flags.conversion);
}

void add_tune(CLI::App& app) {
  auto [command, flags] = add_command(
      app, "tune", "Convert with as much fp16 or int8 as an accuracy budget allows", tune_command);
  add_output(command, flags.conversion);
  add_conversion_flags(command, flags.conversion);
  command.add_option("-i,--input", flags.inputs, "Samples: tensors, images or folders of them")
      ->type_name("[NAME=]FILE")
      ->required();
  command.add_option("--plan-out", flags.plan_output, "Also write the plan, to edit for convert --plan")
      ->type_name("PLAN.json");
  add_budget_flags(command, flags.budget, "Of each output against fp32; default: 0.01");
  command
      .add_option("--lowest", flags.lowest, "The lowest precision to use: fp16 (default), fp16-math or int8")
      ->type_name("P");
  command
      .add_option("--target", flags.target,
                  "Where to save time: gpu-emulated, or for int8 armv8.2 (default), armv8, x86 or x86-vnni")
      ->type_name("KIND");
  add_running_flags(command, flags);
}

void add_inspect(CLI::App& app) {
  auto [command, flags] =
      add_command(app, "inspect", "List a model's inputs, outputs and layers", inspect_command);
  command.add_option("model", flags.model, "A .sbit or ONNX model")->type_name("FILE")->required();
  add_input_shapes(command, flags.input_shapes);
  add_json(command, flags.json);
}

void add_result_flags(CLI::App& command, ResultFlags& flags) {
  command.add_option("--results", flags.results, "Write each frame's instances")->type_name("OUT.json");
  command.add_option("--draw", flags.draw, "Draw them in a picture, a folder or a video")->type_name("OUT");
  command.add_option("--style", flags.style, "overlay (default), or cutout for the masks as alpha")
      ->type_name("STYLE");
  command.add_option("--detector", flags.detector, "Run the model on each person that this one finds")
      ->type_name("MODEL.sbit");
  command.add_option("--min-score", flags.min_score, "Of an instance; default: the task's")->type_name("S");
  command
      .add_option("--max-overlap", flags.max_overlap,
                  "The IoU above which a box is suppressed; default: the task's")
      ->type_name("IOU");
  command.add_option("--max-instances", flags.max_instances, "In each frame; default: 300")->type_name("N");
  command.add_option("--labels", flags.labels, "Keep only these classes")->type_name("A,B");
  command.add_flag("--track", flags.track, "Follow instances through a folder, as is always done in a video");
  command.add_flag("--smooth", flags.smooth, "Also steady boxes and keypoints with a One Euro filter");
}

void add_run(CLI::App& app) {
  auto [command, flags] =
      add_command(app, "run", "Run a model on tensors, pictures, a video or a camera", run_command);
  add_model_and_inputs(command, flags.model, flags.inputs);
  command.get_option("--input")->description(
      "A tensor, an image, a folder of images, a video, or camera[:N]");
  add_result_flags(command, flags.decoding);
  command.add_option("--max-frames", flags.max_frames, "Stop after this many")->type_name("N");
  command.add_option("-o,--output", flags.folder, "The folder for one .npy file per output")
      ->type_name("DIR");
  command.add_flag("--count-subnormals", flags.count_subnormals,
                   "Also count each layer's subnormal results, which slow some CPUs down");
  add_running_flags(command, flags);
}

void add_timing_flags(CLI::App& command, BenchFlags& flags) {
  add_model_and_inputs(command, flags.model, flags.inputs);
  add_input_shapes(command, flags.input_shapes);
  command.add_option("--seconds", flags.seconds, "How long to keep running; default: 2")->type_name("S");
  add_running_flags(command, flags);
}

void add_bench(CLI::App& app) {
  auto [command, flags] = add_command(app, "bench", "Time a model", bench_command);
  command.add_flag("--layers", flags.layers, "Also time each layer");
  add_timing_flags(command, flags);
}

void add_report(CLI::App& app) {
  auto [command, flags] = add_command(
      app, "report", "Describe this machine, self-test it and time a model's layers, for an issue",
      report_command);
  add_timing_flags(command, flags);
}

void add_devices(CLI::App& app) {
  auto [command, flags] =
      add_command(app, "devices", "List the CPU and the GPUs, with what they support", devices_command);
  add_json(command, flags.json);
}

void add_selftest(CLI::App& app) {
  auto [command, flags] =
      add_command(app, "selftest", "Check that this machine gives the stored bits", selftest_command);
  command.add_option("--device", flags.device, "Only this one: cpu, vulkan or vulkan:N")->type_name("DEVICE");
  add_json(command, flags.json);
}

/// CLI11 reports a mistyped word as whatever it leaves missing. This names the word itself.
std::string explain_usage(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = app.get_subcommands().empty() ? &app : app.get_subcommands().front();
  std::vector<std::string> words;
  for (const CLI::App* choice : command->get_subcommands({})) words.push_back(choice->get_name());
  for (const CLI::Option* option : command->get_options()) {
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  const std::vector<std::string> unknown = app.remaining(true);
  const std::string cause =
      unknown.empty() ? error.what()
                      : text("unexpected argument \"", unknown[0], "\"", did_you_mean(unknown[0], words));
  return text(cause, "\nSee `samebit ", command == &app ? "" : command->get_name() + " ", "--help`.");
}

void parse_and_run(const std::vector<std::string>& arguments) {
  CLI::App app("Converts ONNX models, and runs them with the same output bits on every device.", "samebit");
  app.set_version_flag("--version", "samebit " SAMEBIT_VERSION);
  app.require_subcommand(1);
  app.allow_windows_style_options(false);  // Or a path that begins with a slash would be taken for a flag.
  app.get_formatter()->column_width(36);
  add_convert(app);
  add_inspect(app);
  add_run(app);
  add_bench(app);
  add_validate(app);
  add_tune(app);
  add_devices(app);
  add_selftest(app);
  add_report(app);
  app.add_subcommand("operators", "List the ONNX operators that convert")->callback([] {
    print_result(importers::operators_page());
  });
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    print_result(app.help());
  } catch (const CLI::CallForVersion& version) {
    print_result(text(version.what(), "\n"));
  } catch (const CLI::ParseError& error) {
    fail(ErrorCode::kInvalidArgument, explain_usage(app, error));
  }
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments) {
  clean_up_on_signals();
  reserve_standard_streams();
  const DefaultFloatMode float_mode;
  try {
    parse_and_run(arguments);
    return 0;
  } catch (const GoalMissed&) {
    return kGoalMissed;
  } catch (...) {
    print_message("error", current_error().message);
    return kBadUsageOrInput;
  }
}

}  // namespace samebit
