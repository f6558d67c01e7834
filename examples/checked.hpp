// samebit returns its errors. The examples make exceptions of them.
#pragma once

#include <samebit/model.hpp>
#include <stdexcept>

template <class T>
T checked(samebit::Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

inline size_t checked_output(const samebit::Model& model, const std::string& name) {
  for (size_t i = 0; i < model.outputs().size(); ++i) {
    if (model.outputs()[i].name == name) return i;
  }
  throw std::runtime_error("the model has no output \"" + name + "\"; `samebit inspect` lists them");
}
