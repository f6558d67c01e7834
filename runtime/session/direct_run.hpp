#pragma once

#include <memory>

#include "runtime/plan/backend.hpp"

/// Running a job with no plan, layer by layer on the references. The few layers that follow a suppression
/// take less time so than planning them for each number of boxes would.
namespace samebit {

/// Whether the job has so little to do that planning it would cost more than it saves in one run.
bool is_too_small_to_plan(const Job& job);

/// Unlike a planned job, it allocates in each run.
std::unique_ptr<Executable> run_directly(Job job);

}  // namespace samebit
