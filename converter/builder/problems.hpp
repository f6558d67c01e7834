#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/graph.hpp"
#include "samebit/result.hpp"

namespace samebit::building {

/// What went wrong in a model's nodes, gathered so that one message can list everything unsupported.
class Problems {
 public:
  void add_unsupported(const Origin& origin, const std::string& message);
  void add(const Origin& origin, const Error& error);
  /// Fails with all that is unsupported, or else with the first other error, or returns if there is neither.
  void raise() const;

 private:
  struct Group {
    std::string type;
    std::string message;
    std::vector<std::string> nodes;
  };

  std::vector<Group> unsupported_;
  std::optional<Error> first_error_;
};

/// The error with the label before its message. Shape rules have put it there already, and importers have
/// not.
Error labelled(const Origin& origin, Error error);

}  // namespace samebit::building
