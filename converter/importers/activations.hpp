#pragma once

#include "converter/builder/node.hpp"

namespace samebit::importers {

/// An activation that an attribute of another operator names.
struct NamedActivation {
  std::string_view name;
  building::Formula (*function)(const building::Formula& x, float alpha, float beta);
  int parameters = 0;  ///< How many of the next two it reads. They start as its defaults.
  float alpha = 0;
  float beta = 0;

  building::Formula operator()(const building::Formula& x) const { return function(x, alpha, beta); }
};

/// An unknown one is reported as a value of the attribute that is not supported, and gives Relu.
NamedActivation activation_named(building::Node& node, std::string_view attribute, const std::string& name);

}  // namespace samebit::importers
