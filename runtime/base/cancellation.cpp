#include "runtime/base/cancellation.hpp"

#include <utility>

#include "runtime/base/failure.hpp"

namespace samebit {
namespace {

thread_local const CancelScope* innermost_scope = nullptr;

}  // namespace

CancelScope::CancelScope(const void* question, bool (*ask)(const void*))
    : question_(question), ask_(ask), outer_(std::exchange(innermost_scope, this)) {}

CancelScope::~CancelScope() { innermost_scope = outer_; }

void CancelScope::check() {
  for (const CancelScope* scope = innermost_scope; scope != nullptr; scope = scope->outer_) {
    if (scope->ask_(scope->question_)) fail(ErrorCode::kCancelled, "the run was cancelled");
  }
}

}  // namespace samebit
