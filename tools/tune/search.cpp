#include "tools/tune/search.hpp"

#include <algorithm>
#include <bit>
#include <queue>

#include "runtime/base/failure.hpp"

namespace samebit::tuning {
namespace {

/// A few layers do most of the harm, so this many halvings, of two runs each, single them out.
constexpr size_t kMostHalvings = 48;
/// Of the raised units, this many are tried at reduced precision again, one by one.
constexpr size_t kMostRetries = 40, kMostInt8Retries = 12;

void set(std::span<Unit> units, std::span<const size_t> chosen, Precision precision) {
  for (const size_t index : chosen) units[index].precision = precision;
}

/// Neighbouring units, and the harm of reducing their precision alone.
struct Group {
  double harm;
  size_t begin, end;

  bool operator<(const Group& other) const {
    return std::pair(harm, begin) < std::pair(other.harm, other.begin);
  }
};

}  // namespace

/// Halves the most harmful group again and again. The units of a group that is left share its harm.
std::vector<double> Search::measure_harms(std::vector<Unit> units, std::span<const size_t> candidates,
                                          Precision target, const Score& all) const {
  const std::string stage = text("Measuring each layer's effect in ", name_of(target));
  const size_t halvings = std::min(kMostHalvings, candidates.size() - 1);
  std::vector<double> harms(units.size());
  std::priority_queue<Group> groups;
  const auto add = [&](const Group& group) {
    for (size_t i = group.begin; i < group.end; ++i)
      harms[candidates[i]] = group.harm / static_cast<double>(group.end - group.begin);
    if (group.end - group.begin > 1) groups.push(group);
  };
  add({all.harm, 0, candidates.size()});
  for (size_t done = 0; done < halvings; ++done) {
    progress_(stage, done, halvings);
    const Group whole = groups.top();
    groups.pop();
    const size_t middle = (whole.begin + whole.end) / 2;
    for (const auto& [begin, end] : {std::pair(whole.begin, middle), std::pair(middle, whole.end)}) {
      for (Unit& unit : units) unit.precision = Precision::kFp32;
      set(units, candidates.subspan(begin, end - begin), target);
      add({scorer_.score(build_(units), {&all.worst, 1}, 1).harm, begin, end});
    }
  }
  return harms;
}

Score Search::score(std::span<const Unit> units, Thoroughness how) {
  Score found = scorer_.score(build_(units), samples_, share_, how);
  if (observe_) observe_(units, found);
  if (found.load > 1) std::iter_swap(samples_.begin(), std::ranges::find(samples_, found.worst));
  return found;
}

void Search::step_down(std::vector<Unit>& units, Precision above, Precision target) {
  std::vector<size_t> order;
  std::vector<size_t> eligible;
  for (size_t index = 0; index < units.size(); ++index) {
    if (computes_in_integers(target) ? !units[index].may_be_int8 : is_wider(units[index].floor, target))
      continue;
    eligible.push_back(index);
    if (units[index].precision == above) order.push_back(index);
  }
  if (order.empty()) return;
  set(units, order, target);
  const bool knows_harms = harms_.contains(int8_leads_ ? Precision::kInt8 : target);
  const Score all = score(units, knows_harms ? Thoroughness::kUntilOneFails : Thoroughness::kAllSamples);
  if (all.load <= 1) return;

  // The layers that int8 harms most are taken to be those that fp16 does, which saves less and so earns less
  // search.
  std::vector<double>& harms = harms_[int8_leads_ ? Precision::kInt8 : target];
  if (!knows_harms) harms = measure_harms(units, eligible, target, all);
  const size_t retries = computes_in_integers(target) ? kMostInt8Retries : int8_leads_ ? 0 : kMostRetries;
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return harms[a] / units[a].gain > harms[b] / units[b].gain; });

  // Raising all of them is known to do, and raising none is known not to.
  const std::string stage = text("Choosing the layers that stay ", name_of(above));
  const size_t probes = std::bit_width(order.size());
  size_t done = 0;
  const auto raise_first = [&](size_t count) {
    set(units, order, target);
    set(units, std::span(order).first(count), above);
  };
  size_t enough = order.size();
  for (size_t too_few = 0; enough - too_few > 1;) {
    progress_(stage, done++, probes + std::min(enough, retries));
    const size_t middle = (too_few + enough) / 2;
    raise_first(middle);
    (score(units).load <= 1 ? enough : too_few) = middle;
  }
  raise_first(enough);
  order.resize(enough);

  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return units[a].gain > units[b].gain; });
  for (size_t i = 0; i < order.size(); ++i) {
    Unit& unit = units[order[i]];
    unit.why =
        text("in ", name_of(target), " it is among the layers that add the most error for what they save");
    if (i >= retries) continue;
    progress_(stage, probes + i, probes + std::min(enough, retries));
    unit.precision = target;
    const Score tried = score(units);
    if (tried.load <= 1) continue;
    unit.precision = above;
    unit.why = text("in ", name_of(target), " it brings ", tried.excess);
  }
}

void Search::choose(std::vector<Unit>& units, std::span<const size_t> samples, double share) {
  samples_.assign(samples.rbegin(), samples.rend());
  int8_leads_ = !is_fp16_first_ && std::ranges::any_of(units, &Unit::may_be_int8);
  share_ = share;
  for (Unit& unit : units) unit.precision = Precision::kFp32;
  if (is_fp16_first_) {
    step_down(units, Precision::kFp32, Precision::kFp16);
    step_down(units, Precision::kFp16, Precision::kInt8);
    for (Unit& unit : units) {
      if (unit.precision == unit.floor && (!unit.may_be_int8 || !is_reduced(unit.floor)))
        unit.why = is_reduced(unit.floor) ? unit.why_not_int8 : unit.why_floor;
    }
    return;
  }
  // int8 saves the most, so it has the first call on the budget.
  step_down(units, Precision::kFp32, Precision::kInt8);
  const std::vector<Unit> after_int8 = units;
  for (const Precision target : {Precision::kFp16, Precision::kFp16Math})
    step_down(units, widened(target), target);
  for (size_t i = 0; i < units.size(); ++i) {
    Unit& unit = units[i];
    if (unit.precision == unit.floor) unit.why = unit.why_floor;
    if (unit.may_be_int8 || !unit.why_not_int8.empty())
      unit.why = unit.may_be_int8 ? after_int8[i].why : unit.why_not_int8;
  }
}

}  // namespace samebit::tuning
