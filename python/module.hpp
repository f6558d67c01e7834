#pragma once

#include <nanobind/nanobind.h>

namespace samebit::python {

/// Adds what samebit/_frames.py and samebit/_decode.py call.
void define_frames(nanobind::module_& module);

/// Adds what samebit/_predictor.py calls.
void define_predictor(nanobind::module_& module);

/// Adds `convert`, `validate` and `tune`, with their options.
void define_conversion(nanobind::module_& module);

}  // namespace samebit::python
