#include <algorithm>
#include <chrono>

#include "runtime/base/failure.hpp"
#include "runtime/session/internals.hpp"
#include "samebit/digest.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/results.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/noise.hpp"
#include "tools/runner/layer_summary.hpp"
#include "tools/runner/session.hpp"
#include "tools/text/json.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

/// The fewest that have a median worth the name.
constexpr size_t kMinRuns = 3;
/// Bounds the memory that the timings of a tiny model take.
constexpr size_t kMaxRuns = 10'000'000;
constexpr size_t kMaxProfiledRuns = 10'000;

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Calls `body` until `seconds` have passed, and returns the time of each call in milliseconds.
template <class Body>
std::vector<double> repeat(double seconds, size_t most_runs, const Body& body) {
  std::vector<double> times;
  for (const Stopwatch total;
       times.size() < kMinRuns || (times.size() < most_runs && total.milliseconds() < seconds * 1e3);) {
    const Stopwatch call;
    body();
    times.push_back(call.milliseconds());
  }
  return times;
}

double quantile(std::vector<double>& samples, double share) {
  const auto place = samples.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(samples.size()));
  std::nth_element(samples.begin(), place, samples.end());
  return *place;
}

/// The given files, and noise for the other inputs.
std::vector<Tensor> make_inputs(const Model& model, const BenchFlags& flags) {
  std::map<std::string, Mapping> mappings;
  std::vector<Tensor> inputs = load_given_inputs(model, flags, mappings);
  const auto shapes = parse_input_shapes(flags.input_shapes);
  const std::vector<TensorInfo> shaped = with_shapes(model.inputs(), shapes);
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (inputs[find_input(shaped, shapes[i].first)]) {
      fail(ErrorCode::kInvalidArgument, "--input-shape ", flags.input_shapes[i],
           ": --input gives that input too; drop one");
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) continue;
    const TensorInfo& input = model.inputs()[i];
    std::optional<Shape> shape(shaped[i].shape);
    if (shape && shape->rank() > 1 && (*shape)[0] == kDynamic) (*shape)[0] = 1;
    if (!shape || !shape->is_fixed()) {
      fail(ErrorCode::kInvalidArgument, "input \"", input.name, "\" is ", describe(input),
           ", and the time depends on its size; give --input or --input-shape");
    }
    inputs[i] = make_noise(input.type, *shape, static_cast<uint32_t>(i));
    print_message("note", text("input \"", input.name, "\" is made up, with the shape ", *shape));
  }
  return inputs;
}

struct StepCost {
  std::string name;
  std::string operators;
  std::string shape;
  int64_t flops = 0;
  int64_t bytes = 0;  ///< Read and written.
};

StepCost cost_of(const StepTime& step, const Graph& graph, std::span<const Fact> facts) {
  if (step.layer < 0) return {};
  const Layer& layer = graph.layers[step.layer];
  std::vector<ValueId> moved = layer.reads();
  moved.insert(moved.end(), layer.outputs.begin(), layer.outputs.end());
  return {layer_name(layer), layer_operators(layer), shape_text(facts[layer.outputs.front()]),
          count_flops(layer, facts), count_bytes(moved, facts)};
}

/// Joins the consecutive steps of one layer, whose work would otherwise be credited to each of them.
std::vector<StepTime> join_steps(const std::vector<StepTime>& steps) {
  std::vector<StepTime> joined;
  for (const StepTime& step : steps) {
    if (joined.empty() || step.layer < 0 || step.layer != joined.back().layer ||
        step.on_gpu != joined.back().on_gpu) {
      joined.push_back(step);
      continue;
    }
    joined.back().seconds += step.seconds;
    if (!joined.back().kernel.ends_with(step.kernel)) joined.back().kernel += "+" + step.kernel;
  }
  return joined;
}

void report_layers(const Model& model, Session& session, const std::vector<Tensor>& inputs, double seconds,
                   Json& json, std::string& listing) {
  const std::vector<TensorView> views = views_of(inputs);
  std::vector<StepTime> steps;
  std::vector<std::vector<double>> samples;
  repeat(seconds, kMaxProfiledRuns, [&] {
    const Stopwatch whole;
    steps = Internals::profile(session, views);
    double rest = whole.milliseconds() / 1e3;
    for (const StepTime& step : steps) rest -= step.seconds;
    steps = join_steps(steps);
    steps.push_back({.kernel = "between layers", .seconds = std::max(rest, 0.0)});
    samples.resize(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) samples[i].push_back(steps[i].seconds * 1e3);
  });
  std::vector<double> medians;
  double total = 0;
  for (std::vector<double>& times : samples) total += medians.emplace_back(quantile(times, 0.5));

  const Graph& graph = Internals::graph(model);
  std::vector<Fact> input_facts;
  for (const Tensor& input : inputs) input_facts.push_back(Fact::of(input));
  const std::vector<Fact> facts = infer_graph(graph, input_facts);

  Json entries = Json::array();
  std::vector<Row> rows = {
      {"ms", "Share", "GFLOP/s", "GB/s", "Device", "Kernel", "Output", "Operators", "Name"}};
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepCost cost = cost_of(steps[i], graph, facts);
    const double ms = medians[i];
    const std::string device = steps[i].on_gpu ? session.device().id : "cpu";
    const auto is_known = [&](int64_t amount) { return amount > 0 && ms > 0; };
    const auto rate = [&](int64_t amount) { return static_cast<double>(amount) / ms / 1e6; };
    entries.push_back(Json::object({{"name", steps[i].layer < 0 ? Json() : Json(cost.name)},
                                    {"device", device},
                                    {"kernel", steps[i].kernel},
                                    {"median_ms", ms},
                                    {"gflop_per_s", is_known(cost.flops) ? Json(rate(cost.flops)) : Json()},
                                    {"gb_per_s", is_known(cost.bytes) ? Json(rate(cost.bytes)) : Json()}}));
    rows.push_back({format_fixed(ms, 3), format_fixed(total > 0 ? 100 * ms / total : 0, 1) + "%",
                    is_known(cost.flops) ? format_fixed(rate(cost.flops), 1) : "",
                    is_known(cost.bytes) ? format_fixed(rate(cost.bytes), 1) : "", device, steps[i].kernel,
                    cost.shape, cost.operators, cost.name});
  }
  json.set("layers", entries);
  listing = "Layers:\n" + format_table(">>>><<<<<", rows) + listing;
}

}  // namespace

Printout bench(const BenchFlags& flags) {
  const double seconds = parse_number("--seconds", flags.seconds);
  if (seconds < 0) fail(ErrorCode::kInvalidArgument, "--seconds: ", seconds, " is negative");
  const SessionOptions requested = parse_session_flags(flags.session);

  const Stopwatch loading;
  const Model model = open_model(flags.model);
  Session session = unwrap(Session::create(model, requested));
  const double load_ms = loading.milliseconds();
  print_notice(session);

  const std::vector<Tensor> inputs = make_inputs(model, flags);
  const std::vector<TensorView> views = views_of(inputs);
  const Stopwatch first_run;
  const std::span<const TensorView> outputs = unwrap(session.run(views));
  const double first_run_ms = first_run.milliseconds();
  print_choice_and_advice(session);
  const std::string digest = digest_of(outputs);
  unwrap(session.save_pipeline_cache());

  std::vector<double> times = repeat(seconds, kMaxRuns, [&] { unwrap(session.run(views)); });
  const double median_ms = quantile(times, 0.5);
  const double min_ms = quantile(times, 0);
  const double p90_ms = quantile(times, 0.9);
  const SessionOptions options = session.options();
  const auto arena_bytes = static_cast<int64_t>(Internals::arena_bytes(session));

  Json json = Json::object({{"median_ms", median_ms},
                            {"min_ms", min_ms},
                            {"p90_ms", p90_ms},
                            {"runs", times.size()},
                            {"load_ms", load_ms},
                            {"first_run_ms", first_run_ms},
                            {"arena_bytes", arena_bytes},
                            {"device", options.device},
                            {"threads", options.threads},
                            {"isa", name_of(options.isa)},
                            {"digest", digest}});
  const auto in_ms = [](double ms) { return format_fixed(ms, 3) + " ms"; };
  std::string listing = text(times.size(), " runs on ", describe_place(session), ":\n",
                             format_table("<>", {{"Median", in_ms(median_ms)},
                                                 {"Fastest", in_ms(min_ms)},
                                                 {"90th percentile", in_ms(p90_ms)},
                                                 {"Load", in_ms(load_ms)},
                                                 {"First run", in_ms(first_run_ms)},
                                                 {"Arena", format_amount(arena_bytes, "B")}}),
                             "Digest: ", digest, "\n");
  if (flags.layers) report_layers(model, session, inputs, seconds, json, listing);
  return {json, listing};
}

void bench_command(const BenchFlags& flags) {
  const Printout timings = bench(flags);
  print_result(flags.json ? timings.json.dump() : timings.listing);
}

}  // namespace samebit
