#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gpu/traits.hpp"

/// Finishes a module that the build compiled. Its kernel calls hooks, whose bodies are filled in here with
/// calls to the module's other functions. The driver then compiles only what a layer needs, in straight-line
/// code.
namespace samebit::gpu {

struct Argument {
  enum class Kind : uint8_t {
    kParameter,  ///< Of the hook.
    kResult,     ///< Of an earlier call.
    kInteger,
  };
  Kind kind = Kind::kParameter;
  int number = 0;

  static Argument parameter(int index) { return {Kind::kParameter, index}; }
  static Argument integer(int value) { return {Kind::kInteger, value}; }
  auto operator<=>(const Argument&) const = default;
};

struct Call {
  std::string function;
  std::vector<Argument> arguments;

  auto operator<=>(const Call&) const = default;
};

/// A new body for a function, which returns what its last call does. All parameters must be `const`, so that
/// they are passed by value.
struct Hook {
  std::string name;
  std::vector<Call> calls;

  Argument call(std::string function, std::vector<Argument> arguments) {
    calls.push_back({std::move(function), std::move(arguments)});
    return {Argument::Kind::kResult, static_cast<int>(calls.size()) - 1};
  }
  auto operator<=>(const Hook&) const = default;
};

/// Drops the functions that are then unused, and declares the features that the others need. Given
/// `exact_on`, it also forbids contraction everywhere, and uses the floating-point modes and the multiply-add
/// that the device accepts.
std::vector<uint32_t> link(std::span<const uint32_t> module, std::span<const Hook> hooks,
                           const Traits* exact_on);

}  // namespace samebit::gpu
