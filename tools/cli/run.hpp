#pragma once

#include "runtime/graph/graph.hpp"
#include "samebit/session.hpp"
#include "tools/cli/results.hpp"
#include "tools/io/load.hpp"

/// What the two ways of `run` share.
namespace samebit {

/// Runs on each frame of pictures, a video or a camera, and decodes it if the model has a task.
void run_frames(const RunFlags& flags, const Model& model, const InputFiles& files);

Printout describe_outputs(const Model& model, std::span<const TensorView> outputs,
                          const std::vector<std::string>& paths);
void report_layers_on_host(const Graph& graph, const Session& session, Json& json);

}  // namespace samebit
