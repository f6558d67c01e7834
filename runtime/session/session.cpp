#include <algorithm>
#include <atomic>

#include "runtime/base/cancellation.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/platform/cores.hpp"
#include "runtime/platform/cpu.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/primitives/canonical_nan.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/session/graph_runner.hpp"
#include "runtime/session/internals.hpp"
#include "runtime/session/nearest_sizes.hpp"

namespace samebit {
namespace {

constexpr int kMaxThreads = 1024;

void check_input(const TensorInfo& expected, const TensorView& given) {
  const auto refuse = [&](const auto&... parts) {
    fail(ErrorCode::kInvalidArgument, "input \"", expected.name, "\": ", parts...);
  };
  if (given.type != expected.type) refuse("expected type ", expected.type, ", given ", given.type);
  if (std::any_of(given.shape.begin(), given.shape.end(), [](int64_t extent) { return extent < 0; })) {
    refuse("the given shape has a negative extent");
  }
  const auto allows = [](int64_t wanted, int64_t extent) { return wanted == kDynamic || wanted == extent; };
  if (expected.shape && !std::equal(expected.shape->begin(), expected.shape->end(), given.shape.begin(),
                                    given.shape.end(), allows)) {
    refuse("expected shape ", *expected.shape, ", given ", given.shape);
  }
  check_tensor_limits(given.type, Shape(given.shape));
  if (!given.data && Shape(given.shape).count() > 0) refuse("its data is a null pointer");
  if (reinterpret_cast<uintptr_t>(given.data) % size_of(given.type) != 0) {
    refuse("its data is not aligned to ", size_of(given.type), " bytes");
  }
}

}  // namespace

struct Session::State {
  State(std::shared_ptr<const LoadedModel> loaded, const SessionOptions& resolved)
      : model(std::move(loaded)),
        options(resolved),
        graph(*model, options),
        tensors(model->inputs.size()),
        views(model->outputs.size()) {
    if (options.device != "auto") options.device = graph.machine.backend->info().id;
  }

  std::span<const TensorView> run(std::span<const TensorView> inputs) {
    const LimitScope scope(resource_limits);
    if (inputs.size() != model->inputs.size()) {
      fail(ErrorCode::kInvalidArgument, "expected ", model->inputs.size(), " inputs, given ", inputs.size());
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_input(model->inputs[i], inputs[i]);
      tensors[i] = Tensor::borrow(inputs[i]);
    }

    const auto wants_to_stop = [&] { return is_cancelled.load(std::memory_order_relaxed); };
    const CancelScope cancellable(wants_to_stop);
    CancelScope::check();
    const DefaultFloatMode mode;
    const std::vector<Tensor>& outputs = run_graph(inputs);
    for (size_t i = 0; i < views.size(); ++i) {
      require(bool(outputs[i]), "output \"", model->outputs[i].name, "\" is on a branch that was not taken");
      views[i] = outputs[i].view();
    }
    return views;
  }

  /// Loading has checked all that the file alone decides, so a rule that is broken now is the inputs' doing.
  const std::vector<Tensor>& run_graph(std::span<const TensorView> inputs) try {
    return options.isa == Isa::kReference ? run_references() : run_within_memory();
  } catch (const Failure& failure) {
    if (failure.error().code != ErrorCode::kInvalidModel || inputs.empty()) throw;
    std::string shapes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorInfo& input = model->inputs[i];
      if (input.shape && std::ranges::equal(*input.shape, inputs[i].shape)) continue;
      shapes += text(shapes.empty() ? "with" : " and", " input \"", input.name, "\" as ", inputs[i].shape);
    }
    fail(ErrorCode::kInvalidArgument, shapes, shapes.empty() ? "" : ": ", failure.what(),
         offer_nearest_sizes(model->graph, inputs));
  }

  const std::vector<Tensor>& run_references() {
    std::vector<Tensor> outputs = evaluate_graph(model->graph, tensors);
    for (Tensor& output : outputs) {
      if (!output) continue;
      output = output.clone();  // It may be an input or a constant.
      canonicalize_nans(output);
    }
    return reference_outputs = std::move(outputs);
  }

  /// What is kept for other shapes must not stop a run that would fit a new session.
  const std::vector<Tensor>& run_within_memory() {
    if (options.device == "auto") {
      const std::string reason = graph.take_fastest_device(tensors, options);
      const DeviceInfo& device = graph.machine.backend->info();
      options.device = device.id;
      choice = text("the device is ", device.id, " (", device.name, "): ", reason);
    }
    try {
      return graph.run(tensors);
    } catch (const Failure& failure) {
      if (failure.error().code != ErrorCode::kLimit) throw;
    }
    graph.release_memory();
    return graph.run(tensors);
  }

  std::shared_ptr<const LoadedModel> model;
  ResourceLimits resource_limits{model->limits};
  SessionOptions options;
  GraphRunner graph;
  std::string choice;
  std::atomic<bool> is_cancelled = false;
  std::vector<Tensor> tensors;  ///< The inputs.
  std::vector<Tensor> reference_outputs;
  std::vector<TensorView> views;
};

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::create(const Model& model, const SessionOptions& options) {
  return capture([&] {
    if (options.threads < 0 || options.threads > kMaxThreads) {
      fail(ErrorCode::kInvalidArgument, "the thread count must be from 1 to ", kMaxThreads,
           ", or 0 for all cores; given ", options.threads);
    }
    if (options.thread_pool.pool && !options.thread_pool.post)
      fail(ErrorCode::kInvalidArgument,
           "a thread pool was given without the function that posts tasks to it");
    SessionOptions resolved = options;
    if (options.threads == 0) {
      const auto chosen = static_cast<int>(choose_cores(allowed_cores(), options.cores, 0).ids.size());
      resolved.threads = std::min(usable_cores(), chosen > 0 ? chosen : kMaxThreads);
    }
    resolved.isa = choose_isa(options.isa);
    return Session(std::make_unique<State>(model.state_, resolved));
  });
}

Result<std::span<const TensorView>> Session::run(std::span<const TensorView> inputs) {
  return capture([&] { return state_->run(inputs); });
}

void Session::set_cancelled(bool cancelled) { state_->is_cancelled = cancelled; }

SessionOptions Session::options() const { return state_->options; }

const DeviceInfo& Session::device() const { return state_->graph.machine.backend->info(); }

std::string Session::choice() const { return state_->choice; }

std::string Session::advice() const { return state_->graph.machine.backend->advice(); }

Result<std::monostate> Session::save_pipeline_cache() {
  return capture([&] {
    state_->graph.machine.backend->save_pipeline_cache();
    return std::monostate();
  });
}

std::vector<StepTime> Internals::profile(Session& session, std::span<const TensorView> inputs) {
  std::vector<StepTime> times;
  session.state_->graph.machine.profile = &times;
  auto outputs = session.run(inputs);
  session.state_->graph.machine.profile = nullptr;
  unwrap(std::move(outputs));
  return times;
}

std::shared_ptr<const void> Internals::hold_output(const Session& session, size_t index) {
  const Session::State& state = *session.state_;
  return state.options.isa == Isa::kReference ? state.reference_outputs[index].owner
                                              : state.graph.runners.back().hold_output(index);
}

std::vector<int> Internals::layers_on_host(const Session& session) {
  const Session::State& state = *session.state_;
  std::vector<int> layers;
  for (size_t i = 0; i < state.graph.runners.size(); ++i) {
    const Segment& segment = state.model->segments[i];
    for (const int layer : segment.unplanned ? segment.layers : state.graph.runners[i].layers_on_host())
      layers.push_back(layer);
  }
  return layers;
}

void Internals::keep_state_on_device(Session& session) {
  // The outputs of a later segment could not be told from those of the first.
  session.state_->graph.machine.keeps_state = session.state_->graph.runners.size() == 1;
}

bool Internals::has_state_on_device(const Session& session) {
  return session.state_->graph.runners.back().has_state_on_device();
}

size_t Internals::arena_bytes(const Session& session) {
  size_t bytes = 0;
  for (const SegmentRunner& runner : session.state_->graph.runners)
    bytes = std::max(bytes, runner.arena_bytes());
  return bytes;
}

}  // namespace samebit
