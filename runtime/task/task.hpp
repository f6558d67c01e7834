#pragma once

#include "runtime/graph/graph.hpp"
#include "samebit/predictor.hpp"
#include "task_generated.h"

/// What a file says that its model does.
namespace samebit::tasks {

using BoxHead = fb::BoxHeadT;
using KeypointHead = fb::KeypointHeadT;
using MaskHead = fb::MaskHeadT;
using ScoreHead = fb::ScoreHeadT;
using RegionRule = fb::RegionRuleT;
using fb::KeypointDecoder;
using fb::MaskDecoder;
using fb::Suppression;

/// Of one instance. A dense mesh of a face has a tenth of these.
inline constexpr int kMostKeypoints = 1 << 13;

/// Fails unless the graph has a task whose indices are in range and whose decoders are known. The outputs'
/// shapes are checked as they are decoded.
const Task& checked_task(const Graph& graph);

FrameOptions frame_options_of(const Task& task);
void set_frame_options(Task& task, const FrameOptions& options);
Skeleton skeleton_of(const Task& task);

/// The tensor that an input with a `fill` holds. Its dynamic extents are 1.
Tensor filled_input(const GraphInput& input);

/// Turns a frame of any format into rows of red, green and blue.
Preprocessor rgb_converter(Isa isa);

/// The mapping of a frame that is the input itself.
Mapping identity_mapping(int width, int height);

}  // namespace samebit::tasks
