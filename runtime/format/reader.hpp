#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// Reads a .sbit file, verifying its header, checksum and structure; `infer_graph` then checks its meaning.
/// `bytes` is aligned to kAlignment. Constants point into it, and hold `owner`.
Graph read_graph(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner);

/// Maps and reads a file. A failure names the path.
Graph read_graph_file(const std::string& path);

}  // namespace samebit
