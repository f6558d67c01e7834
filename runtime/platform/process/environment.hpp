#pragma once

#include <string>

/// What the tools ask about the machine that they run on.
namespace samebit {

/// An environment variable in UTF-8, or `otherwise` if it is unset or empty.
std::string from_environment(const char* name, const std::string& otherwise);

/// TMPDIR, or else the system's.
std::string temporary_folder();

/// What Python's program is called.
std::string usual_python();

/// A sentence.
std::string how_to_install_ffmpeg();

/// Whether ffmpeg can open a camera by its number, with Video4Linux.
bool has_numbered_cameras();

/// A board's name, or a PC's processor's, or "unknown".
std::string machine_name();

}  // namespace samebit
