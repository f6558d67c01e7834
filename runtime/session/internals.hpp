#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/graph/graph.hpp"
#include "runtime/plan/step_time.hpp"
#include "samebit/model.hpp"
#include "samebit/session.hpp"

namespace samebit {

/// What the project's own tools and tests need of Model and Session, and users are not promised.
/// These throw Failure.
struct Internals {
  /// A model that was never in a file. It is verified like one.
  static Model make_model(Graph graph);
  static const Graph& graph(const Model& model);

  /// Runs once, and times each step.
  static std::vector<StepTime> profile(Session& session, std::span<const TensorView> inputs);
  /// Keeps an output of the latest run valid for as long as the result is held. The session takes other
  /// memory for that output meanwhile.
  static std::shared_ptr<const void> hold_output(const Session& session, size_t index);
  /// Lets a GPU keep the outputs that are states, whose views then have shapes but no elements to read. Each
  /// run must get either all of those views back, or none. Call it before the first run.
  static void keep_state_on_device(Session& session);
  /// Whether the latest run did so.
  static bool has_state_on_device(const Session& session);
  /// The bytes that the latest run needed for tensors between layers.
  static size_t arena_bytes(const Session& session);
  /// For a session on a GPU: the layers that the latest run left to the CPU.
  static std::vector<int> layers_on_host(const Session& session);
};

}  // namespace samebit
