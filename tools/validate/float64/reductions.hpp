#pragma once

#include "tools/validate/float64/operators.hpp"

/// The reductions of a line, which pools and normalisations are made of too.
namespace samebit::float64 {

/// `terms` is the length of the whole sum, of which this may be one axis.
Number sum(const Rounding& rounding, Line line, int64_t terms);
inline Number sum(const Rounding& rounding, Line line) { return sum(rounding, line, std::ssize(line)); }
Number mean(const Rounding& rounding, Line line);
Number largest(Line line);
Number root(const Rounding& rounding, Number x);
/// These count towards the call's peak.
std::vector<Number> squares(const Call& call, const Rounding& rounding, Line line);
std::vector<Number> magnitudes(Line line);

/// The axes from `first` on.
std::vector<int64_t> axes_from(int first, int rank);
/// Makes one number of each line that `axes` span.
Array reduce(const Array& x, std::vector<int64_t> axes, bool keeps_axes,
             const std::function<Number(Line)>& reducer);

}  // namespace samebit::float64
