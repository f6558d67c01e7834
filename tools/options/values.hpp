#pragma once

#include <optional>
#include <string>

#include "runtime/base/limits.hpp"
#include "samebit/session.hpp"
#include "tools/judge/readings.hpp"

/// The values of options that users spell alike on the command line and in Python. A failure lists the
/// choices.
namespace samebit {

Isa parse_isa(const std::string& name);
Numerics parse_numerics(const std::string& name);
/// Whether "nchw" or "nhwc" puts channels last. Empty text leaves it open.
std::optional<bool> parse_layout(const std::string& layout);
/// `value` is a kind, which a number may follow, as in "mask:0.3".
validation::KindOverride parse_kind(const std::string& output, const std::string& value);
Limit parse_limit_name(const std::string& name);
/// A whole number, where K, M, G or T after it is a power of 1024.
uint64_t parse_limit_amount(Limit limit, const std::string& amount);

}  // namespace samebit
