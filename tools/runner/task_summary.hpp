#pragma once

#include "runtime/graph/graph.hpp"
#include "tools/text/json.hpp"

/// What reports say about a graph's task.
namespace samebit::tasks {

/// A sentence for each of its parts.
std::vector<std::string> describe_task(const Graph& graph);
Json task_json(const Graph& graph);

}  // namespace samebit::tasks
