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

/// The shortest counts, since a GPU takes a few runs to raise its clock.
constexpr int kMostTimedRuns = 20;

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
  for (const Tensor& input : contest.inputs) words += text(input.shape);
  for (const Fact& fact : infer_graph(contest.graph)) words += text(fact.type, fact.shape);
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

struct Entry {
  std::unique_ptr<Backend> backend;  ///< Null if the device cannot take part.
  double seconds = 0;
  std::string result;
  bool may_recover = false;  ///< It failed in the run, as for want of memory.
};

Entry enter(const Contest& contest, const std::string& id, int timed_runs) {
  std::unique_ptr<Backend> backend;
  try {
    backend = contest.open(id);
    const DeviceInfo& info = backend->info();
    if (info.exactness != Exactness::kExact && contest.options.numerics == Numerics::kExact)
      return {.result = text(id, " ", info.notice)};
    const double seconds = contest.time(backend, timed_runs);
    return {std::move(backend), seconds, text(id, " took ", in_milliseconds(seconds))};
  } catch (const Failure& failure) {
    const ErrorCode code = failure.error().code;
    const bool is_its_own =
        code == ErrorCode::kDevice || code == ErrorCode::kOutOfMemory || code == ErrorCode::kLimit;
    if (id == "cpu" || !is_its_own) throw;
    return {.result = backend ? text("on ", id, ", ", failure.what()) : failure.what(),
            .may_recover = bool(backend)};
  }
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
    // A GPU has to show that it still runs the model.
    if (std::unique_ptr<Backend> backend =
            known == "cpu" ? contest.open(known) : gpu::enter(contest, known, 0).backend)
      return {std::move(backend), text("it was the best for this model; to choose again, delete ", path)};
  }

  gpu::Entry best;
  std::string results;
  bool is_final = true;
  for (const DeviceInfo& entrant : entrants) {
    gpu::Entry entry = gpu::enter(contest, entrant.id, gpu::kMostTimedRuns);
    results += entry.result + "; ";
    is_final = is_final && !entry.may_recover;
    if (entry.backend && (!best.backend || entry.seconds < best.seconds)) best = std::move(entry);
  }
  results +=
      is_final ? gpu::keep_winner(folder, path, best.backend->info().id) : "the next session will try again";
  return {std::move(best.backend), results};
}

}  // namespace samebit
