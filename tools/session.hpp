#pragma once

#include <string>

#include "samebit/session.hpp"

namespace samebit {

/// Creates a session for a command, and prints its device's notice. Throws Failure.
Session open_session(const Model& model, const SessionOptions& options);

/// Such as "flushes-subnormals".
const char* name_of(Exactness exactness);

/// Such as "avx2 with 2 threads", or a GPU's id and name.
std::string describe_place(const Session& session);

}  // namespace samebit
