#include "runtime/base/failure.hpp"
#include "runtime/session/internals.hpp"
#include "samebit/digest.hpp"
#include "tools/cli/results.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/runner/idle_options.hpp"
#include "tools/runner/selftest_graphs.hpp"
#include "tools/runner/session.hpp"
#include "tools/text/json.hpp"
#include "tools/text/words.hpp"

namespace samebit {
namespace {

/// Every way of running that this machine has, or those on one device.
std::vector<SessionOptions> paths_on(const std::string& device) {
  if (!device.empty() && device != "cpu") return {{.device = device}};
  std::vector<SessionOptions> paths{{1, Isa::kReference}};
  for (const Isa isa : {Isa::kScalar, Isa::kNeon, Isa::kAvx2, Isa::kAvx512}) {
    if (!is_available(isa)) continue;
    for (const int threads : {1, 3}) paths.push_back({threads, isa});
  }
  if (!device.empty()) return paths;
  for (const DeviceInfo& info : unwrap(devices())) {
    if (info.id != "cpu") paths.push_back({.device = info.id});
  }
  return paths;
}

struct Outcome {
  std::string path;
  std::vector<std::string> faults;
  std::string notice;
};

Outcome try_path(const SessionOptions& options, const std::vector<SelfTest>& tests) {
  Outcome outcome{options.device};
  std::vector<Session> sessions;  // So that a GPU stays open.
  for (const SelfTest& test : tests) {
    Result<Session> opened = Session::create(Internals::make_model(test.graph), options);
    if (!opened) return {outcome.path, {opened.error().message}};
    Session& session = sessions.emplace_back(*std::move(opened));
    outcome.path = describe_place(session);
    outcome.notice = session.device().notice;
    if (test.has_subnormals && session.device().exactness == Exactness::kFlushesSubnormals) continue;
    const auto outputs = session.run(std::array{test.input.view()});
    const std::string digest = outputs ? digest_of(*outputs) : "";
    if (digest == test.digest) continue;
    outcome.faults.push_back(
        text(test.name, ": ",
             outputs ? text("the digest is ", digest, ", not ", test.digest) : outputs.error().message));
  }
  return outcome;
}

}  // namespace

Printout selftest(const SelfTestFlags& flags) {
  const std::vector<SelfTest> tests = self_tests();
  const std::string device = lower_case(flags.device);
  refuse_automatic_device("selftest", device);
  // A device that was asked for and is not there is bad usage, and no result.
  const Session asked =
      unwrap(Session::create(Internals::make_model({}),
                             {.device = device.empty() ? "cpu" : device, .numerics = Numerics::kRelaxed}));

  Json entries = Json::array();
  std::string listing;
  bool passed = true;
  for (const SessionOptions& options : paths_on(device)) {
    const auto [path, faults, notice] = try_path(options, tests);
    passed = passed && faults.empty();
    entries.push_back(
        Json::object({{"path", path}, {"passed", faults.empty()}, {"faults", faults}, {"notice", notice}}));
    listing += text(faults.empty() ? "ok      " : "FAILED  ", path, notice.empty() ? "" : ": ", notice, "\n");
    for (const std::string& fault : faults) listing += text("          ", fault, "\n");
  }
  listing += passed ? "Every path gives the stored bits.\n"
                    : "Some paths do not give the stored bits. Do not rely on them, and please report it.\n";
  return {Json::object({{"passed", passed}, {"paths", entries}}), listing, passed};
}

void selftest_command(const SelfTestFlags& flags) {
  const Printout tests = selftest(flags);
  print_result(flags.json ? tests.json.dump() : tests.listing);
  if (!tests.passed) throw GoalMissed();
}

}  // namespace samebit
