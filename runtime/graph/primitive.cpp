#include "runtime/graph/primitive.hpp"

namespace samebit {

Primitive::Primitive() = default;
Primitive::Primitive(const Primitive&) = default;
Primitive::Primitive(Primitive&&) noexcept = default;
Primitive& Primitive::operator=(const Primitive&) = default;
Primitive& Primitive::operator=(Primitive&&) noexcept = default;
Primitive::~Primitive() = default;

}  // namespace samebit
