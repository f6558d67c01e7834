// The device "auto". It times the CPU and each GPU once for a model, and keeps the winner's id in the user's
// cache.

#include <cstdio>

#include "gpu/device.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/format/header.hpp"
#include "runtime/plan/backend.hpp"
#include "runtime/platform/atomic_file.hpp"
#include "runtime/platform/mapped_file.hpp"

namespace samebit {
namespace gpu {
namespace {

/// Without opening them. A software driver is left out: it takes long to lose to the CPU that it runs on.
std::vector<DeviceInfo> identify_gpus(const Instance& instance) {
  std::vector<DeviceInfo> gpus;
  for (int index = 0; index < std::ssize(instance.devices()); ++index) {
    if (!is_software(instance, index)) gpus.push_back(identify(instance, index));
  }
  return gpus;
}

/// A name for all that the times depend on. Weights hardly count, so a model that is trained again keeps its
/// device.
std::string name_of_contest(const Contest& contest, std::span<const DeviceInfo> gpus) {
  const SessionOptions& options = contest.options;
  std::string words = text(SAMEBIT_VERSION, " ", options.threads, " ", name_of(options.isa), " ",
                           options.cores, " ", static_cast<int>(options.numerics));
  for (const DeviceInfo& gpu : gpus) words += text(gpu.id, gpu.name, gpu.driver);
  std::vector<Fact> inputs;
  for (const Tensor& input : contest.inputs) inputs.push_back(Fact::of(input.type, input.shape));
  for (const Fact& fact : infer_graph(contest.graph, inputs)) words += text(fact.type, fact.shape);
  for (const Layer& layer : contest.graph.layers) {
    const auto* conv = layer.as<op::Conv>();
    words += text(layer.label(), name_of(layer.precision), conv ? static_cast<int>(conv->algorithm) : 0);
  }
  return text(hash_bytes(std::as_bytes(std::span(words))));
}

/// Empty if there is no such file.
std::string read_winner(const std::string& path) try {
  const MappedFile file = map_file(path);
  return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
} catch (const Failure&) {
  return {};
}

/// Returns what to tell the user.
std::string keep_winner(const std::string& folder, const std::string& path, const std::string& id) try {
  if (folder.empty()) return "this cannot be remembered, since the user has no folder for caches";
  AtomicFile(path, {std::as_bytes(std::span(id))}).commit();
  return text("this is remembered in ", path);
} catch (const Failure& failure) {
  return text("this cannot be remembered (", failure.what(), ")");
}

std::string in_milliseconds(double seconds) {
  char digits[32];
  (void)std::snprintf(digits, sizeof digits, "%.2f ms", seconds * 1e3);
  return digits;
}

/// Opens a device, and times it if given `seconds`. Returns null if it cannot take part. What it finds is
/// added to `results`.
std::unique_ptr<Backend> admit(const Contest& contest, const std::string& id, std::string& results,
                               double* seconds = nullptr) try {
  std::unique_ptr<Backend> backend = contest.open(id);
  if (const DeviceInfo& info = backend->info();
      info.exactness != Exactness::kExact && contest.options.numerics == Numerics::kExact) {
    results += text(id, " ", info.notice, "; ");
    return nullptr;
  }
  if (seconds) {
    *seconds = contest.time(backend);
    results += text(id, " took ", in_milliseconds(*seconds), "; ");
  }
  return backend;
} catch (const Failure& failure) {
  const ErrorCode code = failure.error().code;
  if (id == "cpu" || (code != ErrorCode::kDevice && code != ErrorCode::kOutOfMemory)) throw;
  results += text(failure.what(), "; ");
  return nullptr;
}

}  // namespace
}  // namespace gpu

Winner find_fastest_device(const Contest& contest) {
  std::shared_ptr<const gpu::Instance> instance;
  try {
    instance = gpu::shared_instance();
  } catch (const Failure& failure) {
    if (failure.error().code != ErrorCode::kDevice) throw;
    return {contest.open("cpu"), failure.what()};
  }
  std::vector<DeviceInfo> entrants = gpu::identify_gpus(*instance);
  if (entrants.empty()) return {contest.open("cpu"), "there is no GPU, only a software driver"};

  const std::string folder = cache_folder("devices"),
                    path = text(folder, "/", gpu::name_of_contest(contest, entrants));
  const std::string known = folder.empty() ? "" : gpu::read_winner(path);
  entrants.insert(entrants.begin(), DeviceInfo{"cpu"});
  if (std::ranges::count(entrants, known, &DeviceInfo::id) > 0) {
    std::string refusal;
    if (std::unique_ptr<Backend> backend = gpu::admit(contest, known, refusal))
      return {std::move(backend),
              text("it was the fastest for this model; to time them again, delete ", path)};
  }

  Winner winner;
  double least = 0;
  for (const DeviceInfo& entrant : entrants) {
    double seconds = 0;
    std::unique_ptr<Backend> backend = gpu::admit(contest, entrant.id, winner.reason, &seconds);
    if (!backend || (winner.backend && seconds >= least)) continue;
    winner.backend = std::move(backend);
    least = seconds;
  }
  winner.reason += gpu::keep_winner(folder, path, winner.backend->info().id);
  return winner;
}

}  // namespace samebit
