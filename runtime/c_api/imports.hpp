#pragma once

#include "samebit/frame.h"
#include "samebit/frame.hpp"

/// The caller's structs that several parts of the C API take.
namespace samebit::c_api {

SessionOptions import_options(const samebit_session_options* given);
Frame import_frame(const samebit_frame* frame);

}  // namespace samebit::c_api
