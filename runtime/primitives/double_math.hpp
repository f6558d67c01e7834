#pragma once

/// The float64 functions, and through one rounding the float32 ones that kernels/math.hpp lacks. They use
/// only exactly defined operations, because libm's results differ between platforms and releases.
/// Infinities, NaNs and signed zeros are as in C.
namespace samebit::double_math {

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
double pow(double x, double y);
double tanh(double x);
double erf(double x);
double sigmoid(double x);
double sin(double x);
double cos(double x);
double tan(double x);
double asin(double x);
double acos(double x);
double atan(double x);

}  // namespace samebit::double_math
