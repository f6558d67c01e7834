#pragma once

#include <cstddef>
#include <type_traits>

#include "runtime/base/failure.hpp"
#include "runtime/platform/float_mode.hpp"
#include "samebit/samebit.h"

/// How every function of the C API treats errors, pointers and options.
namespace samebit::c_api {

/// The exception that is being handled, for the caller to free. It is never null, even with no memory left.
samebit_error* export_current_error() noexcept;

/// The whole body of a function that can fail.
template <class Body>
samebit_error* guard(Body&& body) noexcept {
  const DefaultFloatMode mode;
  try {
    body();
    return nullptr;
  } catch (...) {
    return export_current_error();
  }
}

/// Fails if a pointer argument is null. `name` is the parameter's, in the header.
void require_pointer(const void* pointer, const char* name);

template <class T>
T& required(T* pointer, const char* name) {
  require_pointer(pointer, name);
  return *pointer;
}

/// Where a function puts the pointer that it gives. Take this first, so that every failure leaves null there.
template <class T>
T*& result_slot(T** slot, const char* name) {
  return required(slot, name) = nullptr;
}

/// The `size` that a caller's struct starts with, once it is checked.
size_t stated_size(const void* given, size_t least, const char* name);
void copy_sized(const void* given, void* known, size_t known_size, size_t least, const char* name);

/// The least size of a struct whose first release ended with this field.
template <class Struct, class Field>
size_t size_up_to(Field Struct::*last) {
  static_assert(offsetof(Struct, size) == 0 && std::is_trivially_copyable_v<Struct>);
  const Struct sample{};
  return reinterpret_cast<const char*>(&(sample.*last) + 1) - reinterpret_cast<const char*>(&sample);
}

/// A struct of the caller's that starts with `size_t size`, as this version knows it. `last` is the field
/// that it ended with in its first release. Fields that an older caller lacks are zero, as all are for a null
/// pointer. A newer caller's further fields must be zero. Callers leave padding undefined, so no such struct
/// may end in any, and later fields must bring none.
template <class Struct, class Field>
Struct read_sized(const Struct* given, Field Struct::*last, const char* name) {
  Struct known{};
  if (given) copy_sized(given, &known, sizeof(known), size_up_to(last), name);
  return known;
}

}  // namespace samebit::c_api
