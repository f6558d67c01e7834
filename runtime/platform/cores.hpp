#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Big and little cores: what kinds a machine has, and which of them a session runs on.
namespace samebit {

/// The L2 cache of a core that does not say.
inline constexpr size_t kModestCache = 256 << 10;

struct Core {
  int id = 0;
  long capacity = 1;  ///< In proportion to its speed.
  size_t level2_bytes = 0;
};

/// The cores that Linux describes in this folder.
std::vector<Core> read_cores(const std::string& folder, int count);
/// This machine's, but only those that the calling thread may run on.
std::vector<Core> allowed_cores();

struct CoreChoice {
  std::vector<int> ids;  ///< Empty where all the cores will do.
  size_t level2_bytes;   ///< The smallest among them.
};

/// `wanted` is "auto", "all", "big", "little" or a list such as "0,4-7". "auto" takes the fastest cores, and
/// slower ones only if they should shorten a run or there would be fewer cores than `threads`.
CoreChoice choose_cores(std::vector<Core> cores, std::string_view wanted, int threads);

/// Keeps the calling thread on some cores while it lives, unless there are none.
class OnCores {
 public:
  explicit OnCores(std::span<const int> ids);
  ~OnCores();
  OnCores(const OnCores&) = delete;
  OnCores& operator=(const OnCores&) = delete;

 private:
  [[maybe_unused]] alignas(long) std::byte before_[128];  ///< A cpu_set_t, or a mask of Windows.
  [[maybe_unused]] bool has_moved_ = false;
};

}  // namespace samebit
