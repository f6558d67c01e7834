#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/failure.hpp"

namespace samebit::tasks {

using Description = nlohmann::json;

/// Reads one object of a task's description. Its keys are in lower case.
class Fields {
 public:
  /// `where` is its key in the description, or empty for the whole.
  Fields(Description object, std::string where);

  /// Null if it is not there.
  const Description* find(const std::string& key);
  /// Nothing if it is not there.
  std::optional<Fields> object(const std::string& key);

  double number(const std::string& key, double otherwise, double least, double most);
  int whole(const std::string& key, int otherwise, int least = 0, int most = INT32_MAX);
  bool flag(const std::string& key, bool otherwise = false);
  std::string word(const std::string& key);
  /// Its position among the choices.
  std::optional<uint8_t> choice(const std::string& key, const std::vector<std::string>& choices);
  /// One number stands for a list of one.
  std::vector<float> numbers(const std::string& key);
  std::vector<std::string> words(const std::string& key);

  /// Refuses a key that nothing has asked for, since it would have no effect.
  void finish() const;

  template <class... Parts>
  void expect(bool condition, const std::string& key, const Parts&... parts) const {
    if (!condition) fail(ErrorCode::kInvalidArgument, "\"", key, "\"", place(), " ", parts...);
  }

 private:
  std::string place() const { return where_.empty() ? "" : " in \"" + where_ + "\""; }

  Description object_;
  std::string where_;
  std::vector<std::string> asked_;
};

}  // namespace samebit::tasks
