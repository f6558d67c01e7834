#include <algorithm>
#include <queue>
#include <utility>

#include "runtime/cpu/plan.hpp"

namespace samebit::cpu {
namespace {

/// Whether the step takes the rows that the one before it has made for the same layer.
bool finishes(const Step& step, const Step& before) {
  const auto reads_result = [&](const Port& port) { return port.storage == before.ports[0].storage; };
  return step.layer == before.layer && before.by_rows &&
         std::any_of(step.ports.begin() + step.writes, step.ports.end(), reads_result);
}

/// List scheduling: of the steps that may run, always the one that adds least to the memory in use.
class Orderer {
 public:
  explicit Orderer(const Plan& plan) : plan_(plan), nodes_(plan.steps.size()), uses_(plan.storages.size()) {
    for (int index = 0; index < std::ssize(plan.steps); ++index) link(index);
  }

  std::vector<int> run() {
    for (int index = 0; index < std::ssize(nodes_); ++index) offer(index);
    std::vector<int> order;
    while (!ready_.empty()) {
      const int index = ready_.top().second;
      ready_.pop();
      Node& node = nodes_[index];
      if (std::exchange(node.done, true)) continue;
      order.push_back(index);
      for (const int storage : node.storages) {
        Use& use = uses_[storage];
        const bool is_born = !std::exchange(use.alive, true);
        if (--use.steps_left != 1 && !is_born) continue;
        for (const int user : use.steps) offer(user);
      }
      for (const int follower : node.followers) {
        --nodes_[follower].waiting;
        offer(follower);
      }
    }
    return order;
  }

 private:
  struct Node {
    std::vector<int> storages;  ///< Each once.
    std::vector<int> followers;
    int waiting = 0;
    bool done = false;
  };
  struct Use {
    int writer = -1;
    std::vector<int> readers;  ///< Since that writer.
    std::vector<int> steps;
    int steps_left = 0;
    bool alive = false;
  };
  /// A step's growth, and its index.
  using Offer = std::pair<int64_t, int>;

  /// A step is offered again whenever its growth changes. That only ever falls, so the latest offer comes
  /// first.
  void offer(int index) {
    if (nodes_[index].waiting == 0 && !nodes_[index].done) ready_.push({growth(index), index});
  }

  /// Steps that share a storage keep their order, unless both only read it.
  void link(int index) {
    const Step& step = plan_.steps[index];
    Node& node = nodes_[index];
    // A kernel starts only once its expression can follow, or its unfinished result would wait in memory.
    const int first = index > 0 && finishes(step, plan_.steps[index - 1]) ? index - 1 : index;
    const auto wait_for = [&](int earlier) {
      for (int waiter = std::max(first, earlier + 1); earlier >= 0 && waiter <= index; ++waiter) {
        nodes_[earlier].followers.push_back(waiter);
        ++nodes_[waiter].waiting;
      }
    };
    for (int port = 0; port < std::ssize(step.ports); ++port) {
      const int storage = step.ports[port].storage;
      if (std::find(node.storages.begin(), node.storages.end(), storage) != node.storages.end()) continue;
      node.storages.push_back(storage);
      Use& use = uses_[storage];
      use.steps.push_back(index);
      ++use.steps_left;
      wait_for(use.writer);
      if (port < step.writes) {
        for (const int reader : use.readers) wait_for(reader);
        use.readers.clear();
        use.writer = index;
      } else {
        use.readers.push_back(index);
      }
    }
  }

  int64_t growth(int index) const {
    int64_t bytes = 0;
    for (const int storage : nodes_[index].storages) {
      if (plan_.storages[storage].kind != Storage::Kind::kArena) continue;
      const int change = (uses_[storage].alive ? 0 : 1) - (uses_[storage].steps_left == 1 ? 1 : 0);
      bytes += change * static_cast<int64_t>(plan_.storages[storage].bytes);
    }
    return bytes;
  }

  const Plan& plan_;
  std::vector<Node> nodes_;
  std::vector<Use> uses_;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> ready_;
};

/// A layer can be needed for its shape alone.
void drop_unread_steps(Plan& plan) {
  std::vector<bool> is_read(plan.storages.size());
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    const auto reads = step->ports.begin() + step->writes;
    const auto matters = [&](const Port& port) {
      return is_read[port.storage] || plan.storages[port.storage].kind != Storage::Kind::kArena;
    };
    if (std::none_of(step->ports.begin(), reads, matters)) {
      step->run = nullptr;
      continue;
    }
    std::for_each(reads, step->ports.end(), [&](const Port& port) { is_read[port.storage] = true; });
  }
  std::erase_if(plan.steps, [](const Step& step) { return !step.run; });
}

}  // namespace

void order_steps(Plan& plan) {
  drop_unread_steps(plan);
  std::vector<Step> ordered;
  ordered.reserve(plan.steps.size());
  for (const int index : Orderer(plan).run()) ordered.push_back(std::move(plan.steps[index]));
  plan.steps = std::move(ordered);
}

}  // namespace samebit::cpu
