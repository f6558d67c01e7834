#pragma once

#include <string>
#include <vector>

/// The subcommands, each with its flags as they were typed. They print their results, and throw Failure.
namespace samebit {

struct SessionFlags {
  std::string threads;
  std::string isa = "auto";
  std::string device = "cpu";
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
};
void convert_command(const ConvertFlags& flags);

struct InspectFlags {
  std::string model;
  std::vector<std::string> input_shapes;
  bool json = false;
};
void inspect_command(const InspectFlags& flags);

struct RunFlags {
  std::string model;
  std::vector<std::string> inputs;
  std::string folder;
  SessionFlags session;
  bool count_subnormals = false;
  bool json = false;
};
void run_command(const RunFlags& flags);

struct BenchFlags {
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> input_shapes;
  SessionFlags session;
  std::string seconds = "2";
  bool layers = false;
  bool json = false;
};
void bench_command(const BenchFlags& flags);

void operators_command();

}  // namespace samebit
