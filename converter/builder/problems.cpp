#include "converter/builder/problems.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"

namespace samebit::building {

constexpr size_t kMaxNamed = 8;

Error labelled(const Origin& origin, Error error) {
  const std::string prefix = origin.label() + ": ";
  if (!error.message.starts_with(prefix)) error.message.insert(0, prefix);
  return error;
}

void Problems::add_unsupported(const Origin& origin, const std::string& message) {
  auto group = std::find_if(unsupported_.begin(), unsupported_.end(), [&](const Group& each) {
    return each.type == origin.type && each.message == message;
  });
  if (group == unsupported_.end()) group = unsupported_.insert(group, {origin.type, message, {}});
  // A loop's body may be imported more than once.
  const auto named = group->nodes.begin() + std::min(std::ssize(group->nodes), ptrdiff_t{kMaxNamed});
  if (origin.node.empty() || std::find(group->nodes.begin(), named, origin.node) == named)
    group->nodes.push_back(origin.node);
}

void Problems::add(const Origin& origin, const Error& error) {
  const Error full = labelled(origin, error);
  if (error.code == ErrorCode::kUnsupported) {
    add_unsupported(origin, full.message.substr(text(origin.label(), ": ").size()));
  } else if (!first_error_) {
    first_error_ = full;
  }
}

void Problems::raise() const {
  if (unsupported_.empty()) {
    if (first_error_) throw Failure(*first_error_);
    return;
  }
  std::string message = "the model uses what samebit does not support:";
  for (const Group& group : unsupported_) {
    message += text("\n  ", group.type);
    for (size_t i = 0; i < std::min(group.nodes.size(), kMaxNamed); ++i) {
      message += text(i == 0 ? " \"" : ", \"", group.nodes[i], "\"");
    }
    if (group.nodes.size() > kMaxNamed) message += text(" and ", group.nodes.size() - kMaxNamed, " more");
    message += text(": ", group.message);
  }
  fail(ErrorCode::kUnsupported, message,
       "\n`samebit operators` lists what it does support, and --outputs cuts a graph before a node.");
}

}  // namespace samebit::building
