#include "runtime/base/failure.hpp"
#include "runtime/plan/backend.hpp"
#include "runtime/platform/cores.hpp"
#include "runtime/platform/cpu.hpp"
#include "runtime/platform/process/environment.hpp"
#include "runtime/platform/system.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/results.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/text/table.hpp"
#include "tools/text/words.hpp"

namespace samebit {
namespace {

Printout describe_machine(const std::string& wanted_cores) {
  const std::vector<Core> cores = allowed_cores();
  const std::vector<int> chosen = choose_cores(cores, wanted_cores, 0).ids;
  std::vector<std::string> features = describe_cpu().features;
  if (cpu_has_neon_half()) features.emplace_back("fp16 arithmetic");

  Json entries = Json::array();
  std::vector<Row> rows{{"Core", "Capacity", "L2 cache", "Governor", "Chosen"}};
  for (const auto& [id, capacity, level2_bytes] : cores) {
    std::string governor = read_setting(text("/sys/devices/system/cpu/cpu", id, "/cpufreq/scaling_governor"));
    std::erase(governor, '\n');
    const bool is_chosen = chosen.empty() || std::ranges::count(chosen, id) > 0;
    entries.push_back(Json::object({{"id", id},
                                    {"capacity", capacity},
                                    {"level2_bytes", level2_bytes},
                                    {"governor", governor},
                                    {"chosen", is_chosen}}));
    rows.push_back(
        {text(id), text(capacity), text(level2_bytes >> 10, " KiB"), governor, is_chosen ? "yes" : "no"});
  }
  const std::string name = machine_name();
  return {Json::object({{"name", name}, {"features", features}, {"cores", entries}}),
          text(name, ", with ", join(features, ", "), "\n", format_table(">>><<", rows))};
}

}  // namespace

void report_command(const BenchFlags& flags) {
  BenchFlags by_layer = flags;
  by_layer.layers = true;
  const Printout timings = bench(by_layer);
  const Printout machine = describe_machine(lower_case(flags.session.cores));
  const Printout tests = selftest({});
  const auto section = [](const char* title, const Printout& part) {
    return text("\n## ", title, "\n\n```\n", part.listing, "```\n");
  };
  print_result(flags.json ? Json::object({{"version", SAMEBIT_VERSION},
                                          {"machine", machine.json},
                                          {"selftest", tests.json},
                                          {"bench", timings.json}})
                                .dump()
                          : text("# Report of samebit " SAMEBIT_VERSION "\n", section("Machine", machine),
                                 section("Self-test", tests), section("Timings", timings)));
  if (!tests.passed) throw GoalMissed();
}

}  // namespace samebit
