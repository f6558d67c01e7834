// Big and little cores, on boards that folders describe.

#include "runtime/platform/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/runtime/session/sample_network.hpp"

namespace samebit::test {
namespace {

using Ids = std::vector<int>;

struct Cluster {
  int cores;
  const char* speed;
  const char* cache = nullptr;
};

std::vector<Core> board_of(std::initializer_list<Cluster> clusters, const char* speed_file = "cpu_capacity") {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / text("samebit-board-", getpid());
  const auto write = [](const fs::path& path, const char* line) {
    fs::create_directories(path.parent_path());
    if (line) std::ofstream(path) << line << "\n";
  };
  int count = 0;
  for (const Cluster& cluster : clusters) {
    for (int i = 0; i < cluster.cores; ++i, ++count) {
      write(root / text("cpu", count) / speed_file, cluster.speed);
      write(root / text("cpu", count) / "cache/index2/size", cluster.cache);
    }
  }
  std::vector<Core> cores = read_cores(root, count);
  fs::remove_all(root);
  return cores;
}

Ids chosen_on(const std::vector<Core>& board, const char* wanted, int threads = 0) {
  Ids ids = choose_cores(board, wanted, threads).ids;
  std::ranges::sort(ids);
  return ids;
}

TEST_CASE("an RK3588 runs on its four big cores, with their cache") {
  const auto board = board_of({{4, "414", "128K"}, {4, "1024", "512K"}});
  CHECK(chosen_on(board, "auto") == Ids{4, 5, 6, 7});
  CHECK(choose_cores(board, "auto", 0).level2_bytes == 512 << 10);
  CHECK(chosen_on(board, "auto", 1) == Ids{4, 5, 6, 7});
  CHECK(chosen_on(board, "auto", 6).empty());
  CHECK(chosen_on(board, "little") == Ids{0, 1, 2, 3});
  CHECK(choose_cores(board, "little", 0).level2_bytes == 128 << 10);
  CHECK(chosen_on(board, "all").empty());
  CHECK(choose_cores(board, "all", 0).level2_bytes == 128 << 10);
  CHECK(chosen_on(board, "7,0-1,1") == Ids{0, 1, 7});
}

TEST_CASE("a phone with three clusters leaves out only the slowest") {
  const auto phone = board_of({{4, "325", "128K"}, {3, "828", "512K"}, {1, "1024", "1024K"}});
  CHECK(chosen_on(phone, "auto") == Ids{4, 5, 6, 7});
  CHECK(choose_cores(phone, "auto", 0).level2_bytes == 512 << 10);
  CHECK(chosen_on(phone, "big") == Ids{4, 5, 6, 7});
  CHECK(chosen_on(phone, "little") == Ids{0, 1, 2, 3});
}

TEST_CASE("little cores help where they are much of the machine, but not a thread or two") {
  const auto board = board_of({{4, "485"}, {2, "1024"}});
  CHECK(chosen_on(board, "auto").empty());
  CHECK(chosen_on(board, "auto", 2) == Ids{4, 5});
  CHECK(chosen_on(board, "auto", 3).empty());
}

TEST_CASE("cores that are alike, or nearly, or not described, are all used") {
  const char* clock = "cpufreq/cpuinfo_max_freq";
  for (const auto& board : {board_of({{4, "1024"}}), board_of({{6, "4900000"}, {2, "5100000"}}, clock),
                            board_of({{3, nullptr}})}) {
    for (const char* wanted : {"auto", "big", "little"}) {
      for (const int threads : {0, 1, 2}) CHECK(chosen_on(board, wanted, threads).empty());
    }
  }
  CHECK(chosen_on(board_of({{4, "1000000"}, {4, "2800000"}}, clock), "auto") == Ids{4, 5, 6, 7});
}

TEST_CASE("a choice of cores that cannot be met is refused") {
  const auto board = board_of({{4, "1024"}});
  for (const char* wanted : {"", "fast", "1,", "-1", "2-1", "1-", "1 2", "4", "0-99999999999"})
    CHECK(capture([&] { return choose_cores(board, wanted, 0); }).error().code ==
          ErrorCode::kInvalidArgument);
}

TEST_CASE("a thread runs on the chosen core, and gets its own cores back") {
  const std::vector<Core> before = allowed_cores();
  const Ids last{before.back().id};
  {
    const OnCores placed(last);
    CHECK(sched_getcpu() == last[0]);
    CHECK(allowed_cores().size() == 1);
  }
  CHECK(allowed_cores().size() == before.size());
}

}  // namespace
}  // namespace samebit::test
