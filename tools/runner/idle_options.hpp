#pragma once

#include <string>
#include <vector>

#include "samebit/frame.hpp"
#include "samebit/session.hpp"

/// A flag that has nothing to act on does no harm, but its user expects something of it, and is told.
namespace samebit {

void warn_of_idle_options(const FrameOptions& images, bool has_image, const SessionOptions& session,
                          std::vector<std::string>& warnings);

/// For a command that runs many small graphs, or whose findings are those of one device.
void refuse_automatic_device(const char* command, const std::string& device);

}  // namespace samebit
