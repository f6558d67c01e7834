#pragma once

#include <cmath>

namespace samebit {

/// Keys' cubic convolution kernel with parameter `a`, at a distance from the sample.
inline double cubic_weight(double distance, double a) {
  const double x = std::fabs(distance);
  if (x >= 2) return 0;
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

}  // namespace samebit
