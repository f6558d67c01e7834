#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.hpp"
#include "samebit/session.hpp"

namespace samebit {

Session session_for(const Graph& graph, const SessionOptions& options);

/// The outputs of one run of a graph. Throws Failure.
std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs,
                              const SessionOptions& options);

/// Such as "flushes-subnormals".
const char* name_of(Exactness exactness);

/// Such as "avx2 with 2 threads", or a GPU's id and name.
std::string describe_place(const Session& session);

}  // namespace samebit
