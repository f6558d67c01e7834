#pragma once

#include <functional>
#include <map>
#include <vector>

#include "converter/builder/layers.hpp"

namespace samebit::building {

/// The graph of one round of a loop, while it is being built. Its layers can read only its own values.
class LoopBody {
 public:
  /// The facts are those that hold of the carried tensors in every round.
  LoopBody(const Origin& origin, const std::vector<Fact>& facts);
  LoopBody(const LoopBody&) = delete;
  LoopBody& operator=(const LoopBody&) = delete;

  /// Brings in a value of the graph around the loop. An absent or a lost one stays so.
  Ref capture(Ref outer);
  const std::vector<Ref>& captured() const { return captured_; }

  Builder builder;
  Ref round;  ///< Its number, from 0, as an int64 of rank 0.
  std::vector<Ref> carried;

 private:
  Ref add_input(const std::string& name, const Fact& fact);

  std::vector<Ref> captured_;
  std::map<ValueId, Ref> inner_;
};

/// What a round gives, as values of its body.
struct RoundResults {
  Ref condition;  ///< Absent if the loop always goes on.
  std::vector<Ref> carried;
  std::vector<Ref> stacked;  ///< Each is stacked over the rounds, along a new first axis.
};

/// Returns the carried tensors after the last round, and then the stacked ones. `rounds` or `condition` may
/// be absent. Where a round changes a carried tensor's shape, `build` is called again with less known of it.
std::vector<Ref> add_loop(Builder& builder, Ref rounds, Ref condition, const std::vector<Ref>& carried,
                          const std::function<RoundResults(LoopBody&)>& build);

}  // namespace samebit::building
