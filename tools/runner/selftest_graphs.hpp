#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// A graph that is built in, with its input and the digest of its outputs on every sound device.
struct SelfTest {
  std::string name;
  Graph graph;
  Tensor input;
  std::string digest;
  bool has_subnormals = false;
};

std::vector<SelfTest> self_tests();

}  // namespace samebit
