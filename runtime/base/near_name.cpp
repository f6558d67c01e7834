#include "runtime/base/near_name.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace samebit {
namespace {

constexpr size_t kMaxSuggestions = 3;
/// Names come from files, and comparing two costs the product of their lengths.
constexpr size_t kMaxComparedLength = 256;

std::string folded(std::string_view name) {
  std::string result(name.substr(name.size() - std::min(name.size(), kMaxComparedLength)));
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] != b[j - 1])});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> near_names(std::string_view name, std::span<const std::string> candidates) {
  const std::string wanted = folded(name);
  std::vector<std::pair<size_t, std::string>> near;
  for (const std::string& candidate : candidates) {
    const std::string other = folded(candidate);
    const size_t distance = edit_distance(wanted, other);
    // A name that lacks its scope or its extension is many edits away, and still plainly meant.
    const bool is_part = wanted.size() >= 3 && (other.starts_with(wanted) || other.ends_with(wanted));
    if (is_part || distance <= (wanted.size() + 1) / 3) near.emplace_back(distance, candidate);
  }
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());

  std::vector<std::string> names;
  for (const auto& [distance, candidate] : near) {
    if (names.size() == kMaxSuggestions || distance > near.front().first + 1) break;
    names.push_back(candidate);
  }
  return names;
}

std::string did_you_mean(std::string_view name, std::span<const std::string> candidates) {
  std::string ending;
  for (const std::string& near : near_names(name, candidates)) {
    ending += (ending.empty() ? "; did you mean \"" : " or \"") + near + '"';
  }
  return ending.empty() ? ending : ending + '?';
}

}  // namespace samebit
