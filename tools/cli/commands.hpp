#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

/// The subcommands, each with its flags as they were typed. They print their results, and throw Failure.
namespace samebit {

/// Thrown by a command that has said which validation or budget was not met. The exit status is then 1.
struct GoalMissed : std::exception {};

struct SessionFlags {
  std::string threads;
  std::string isa = "auto";
  std::string device = "cpu";
  std::string numerics = "exact";
  std::string pipeline_cache;
  std::string cores = "auto";
};

struct ImageFlags {
  std::string fit;
  std::string filter;
  std::string padding;
};

/// Of every command that runs a model.
struct RunningFlags {
  std::vector<std::string> inputs;
  ImageFlags images;
  SessionFlags session;
  bool json = false;
};

struct ConvertFlags {
  std::string model;
  std::string output;
  std::vector<std::string> input_shapes;
  std::vector<std::string> outputs;
  std::string mean;
  std::string std;
  std::string layout;
  bool bgr = false;
  bool no_optimize = false;
  std::string precision;
  std::vector<std::string> layers;
  std::string plan;
  std::vector<std::string> convolutions;
  std::string task;
  std::vector<std::string> states;
  std::vector<std::string> samples;  ///< Of --calibrate.
  ImageFlags images;  ///< Only for `convert`: the other commands have them for all their files.
};
void convert_command(const ConvertFlags& flags);

struct InspectFlags {
  std::string model;
  std::vector<std::string> input_shapes;
  bool json = false;
};
void inspect_command(const InspectFlags& flags);

/// Those of `run` that need a model with a task.
struct ResultFlags {
  std::string results;
  std::string draw;
  std::string style;
  std::string detector;
  std::string min_score;
  std::string max_overlap;
  std::string max_instances;
  std::string labels;
  bool track = false;
  bool smooth = false;

  bool operator==(const ResultFlags&) const = default;
};

struct RunFlags : RunningFlags {
  std::string model;
  std::optional<std::string> folder;
  bool count_subnormals = false;
  ResultFlags decoding;
  std::string max_frames;
};
void run_command(const RunFlags& flags);

struct BenchFlags : RunningFlags {
  std::string model;
  std::vector<std::string> input_shapes;
  std::string seconds = "2";
  bool layers = false;
};
void bench_command(const BenchFlags& flags);
void report_command(const BenchFlags& flags);

struct BudgetFlags {
  std::string max_error;
  std::string min_agreement;
  std::string max_keypoint_shift;
  std::string min_iou;
  std::string max_score_change;
  std::vector<std::string> kinds;
};

struct ValidateFlags : RunningFlags {
  ConvertFlags conversion;
  std::string model;
  std::string reference;
  std::string save_reference;
  std::string report;
  BudgetFlags budget;
  bool all_layers = false;
};
void validate_command(const ValidateFlags& flags);

struct TuneFlags : RunningFlags {
  ConvertFlags conversion;
  std::string plan_output;
  BudgetFlags budget;
  std::string lowest = "fp16";
  std::string target;
};
void tune_command(const TuneFlags& flags);

struct DevicesFlags {
  bool json = false;
};
void devices_command(const DevicesFlags& flags);

struct SelfTestFlags {
  std::string device;
  bool json = false;
};
void selftest_command(const SelfTestFlags& flags);

}  // namespace samebit
