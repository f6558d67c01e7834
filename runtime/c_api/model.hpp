#pragma once

#include <vector>

#include "samebit/model.hpp"
#include "samebit/samebit.h"

struct samebit_model {
  explicit samebit_model(samebit::Model loaded);

  /// A TensorInfo in C's terms. It points into the model and into itself.
  struct Description {
    samebit_tensor_info info;
    samebit_image_format image;
  };

  samebit::Model model;
  std::vector<Description> inputs;
  std::vector<Description> outputs;
};
