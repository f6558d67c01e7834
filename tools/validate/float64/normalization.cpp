#include <algorithm>

#include "tools/validate/float64/reductions.hpp"

namespace samebit::float64 {
namespace {

Arrays softmax(const Call& call) {
  const Rounding& r = call.rounding;
  const bool is_log = call.is("LogSoftmax");
  const auto exponential = [&](Number x) {
    return r.round(through(x, [](double v) { return std::exp(v); }));
  };
  const auto map = [&](Line line, Out y) {
    const double top = largest(line).value;
    const auto shifted = [&](size_t i) {
      return std::isinf(line[i].value) ? Number{line[i].value - top}
                                       : r.round({line[i].value - top, line[i].slack});
    };
    for (size_t i = 0; i < y.size(); ++i) y[i] = exponential(shifted(i));
    const Number total = sum(r, y);
    const Number logarithm = through(total, [](double v) { return std::log(v); });
    for (size_t i = 0; i < y.size(); ++i) {
      y[i] = is_log ? r.subtract(shifted(i), logarithm) : r.divide(y[i], total);
      if (!is_log && y[i].slack > 1) y[i].slack = 1;
    }
  };
  return only(along_softmax_axis(call, map));
}

Number epsilon_of(const Call& call, float otherwise = 1e-5F) { return {call.real("epsilon", otherwise)}; }

/// Shapes a parameter to broadcast along the channels of x [N, C, ...].
Array by_channel(Array parameter, const Array& x) {
  while (parameter.rank() < x.rank() - 1) parameter.shape.push_back(1);
  return parameter;
}

Array scaled(const Rounding& rounding, Array x, const Array& scale) {
  return combine(std::move(x), scale, [&](Number a, Number b) { return rounding.multiply(a, b); });
}

Array shifted(const Rounding& rounding, Array x, const Array& bias) {
  return combine(std::move(x), bias, [&](Number a, Number b) { return rounding.add(a, b); });
}

struct Moments {
  Number mean;
  Number variance;
};

Moments moments_of(const Call& call, Line line) {
  const Rounding& r = call.rounding;
  const Number centre = mean(r, line);
  std::vector<Number> centred;
  for (const Number& x : line) centred.push_back(r.subtract(x, centre));
  Number variance = mean(r, squares(call, r, centred));
  // The mean of the squares less the square of the mean is a usual way too, and it cancels.
  variance.slack += r.of_sum(static_cast<double>(line.size())) * centre.value * centre.value;
  return {centre, variance};
}

/// Gives each line that the axes from `axis` on make a mean of 0 and a variance of 1. Appends what they were
/// to `moments`.
Array standardized(const Call& call, const Array& x, int axis, std::vector<Moments>* moments = nullptr) {
  const Rounding& r = call.rounding;
  return along_trailing(x, axis, [&](Line line, Out y) {
    const Moments own = moments_of(call, line);
    const Number deviation = root(r, r.add(own.variance, epsilon_of(call)));
    for (size_t i = 0; i < line.size(); ++i) y[i] = r.divide(r.subtract(line[i], own.mean), deviation);
    if (moments) moments->push_back(own);
  });
}

Arrays batch_norm_in_training(const Call& call) {
  const Rounding& r = call.rounding;
  require(call[0].rank() >= 2, "the input has no channels");
  Shape order(axes_from(0, call[0].rank()));
  std::swap(order[0], order[1]);
  std::vector<Moments> moments;
  const Array y = transposed(standardized(call, transposed(call[0], order), 1, &moments), order);
  Arrays results{shifted(r, scaled(r, y, by_channel(call[1], y)), by_channel(call[2], y)), call[3], call[4]};
  const double momentum = call.real("momentum", 0.9F);
  for (size_t channel = 0; channel < moments.size(); ++channel) {
    for (const auto& [output, latest] :
         {std::pair(1, moments[channel].mean), std::pair(2, moments[channel].variance)}) {
      Number& running = results[output].numbers.at(channel);
      running = r.add(r.multiply(running, {momentum}), r.multiply(latest, r.round({1 - momentum})));
    }
  }
  return results;
}

Arrays batch_norm(const Call& call) {
  if (call.integer("training_mode", 0) != 0) return batch_norm_in_training(call);
  const Rounding& r = call.rounding;
  const Array& x = call[0];
  const Number epsilon = r.round(epsilon_of(call));
  const Array factor = combine(call[1], call[4], [&](Number scale, Number variance) {
    return r.divide(scale, through(r.add(variance, epsilon), [](double value) { return std::sqrt(value); }));
  });
  Array y = combine(x, by_channel(call[3], x), [&](Number a, Number b) { return r.subtract(a, b); });
  return only(shifted(r, scaled(r, std::move(y), by_channel(factor, x)), by_channel(call[2], x)));
}

Arrays instance_norm(const Call& call) {
  const Rounding& r = call.rounding;
  const Array& x = call[0];
  require(x.rank() >= 2, "the input has no channels");
  return only(
      shifted(r, scaled(r, standardized(call, x, 2), by_channel(call[1], x)), by_channel(call[2], x)));
}

Arrays group_norm(const Call& call) {
  const Rounding& r = call.rounding;
  const Shape& shape = call[0].shape;
  const int64_t groups = call.integer("num_groups", 0);
  require(shape.rank() >= 2 && groups > 0, "the input has no channels, or they have no groups");
  const int64_t members = shape[1] / groups;
  const Array grouped = reshaped(call[0], {shape[0], groups, members, shape.part(2, shape.rank()).count()});
  // Before opset 21, the scale and the bias have an entry for each group.
  const Shape entries{groups, call.opset < 21 ? 1 : members, 1};
  Array y = scaled(r, standardized(call, grouped, 2), reshaped(call[1], entries));
  return only(reshaped(shifted(r, std::move(y), reshaped(call[2], entries)), shape));
}

Arrays layer_norm(const Call& call) {
  const Rounding& r = call.rounding;
  const int axis = call.axis(-1);
  std::vector<Moments> moments;
  Array y = scaled(r, standardized(call, call[0], axis, &moments), call[1]);
  Arrays results = only(shifted(r, std::move(y), call.optional(2) ? call[2] : Array(call[0].type, {})));
  Shape shape = call[0].shape;
  std::fill(shape.begin() + axis, shape.end(), 1);
  Array means(call.type("stash_type", DataType::kFloat32), shape);
  Array inverse_deviations = means;
  moments.resize(means.count(), moments_of(call, {}));
  for (int64_t i = 0; i < means.count(); ++i) {
    means[i] = moments[i].mean;
    inverse_deviations[i] = r.divide({1}, root(r, r.add(moments[i].variance, epsilon_of(call))));
  }
  results.push_back(std::move(means));
  results.push_back(std::move(inverse_deviations));
  return results;
}

Arrays rms_norm(const Call& call) {
  const Rounding& r = call.rounding;
  Array y = along_trailing(call[0], call.axis(-1), [&](Line line, Out out) {
    const Number size = root(r, r.add(mean(r, squares(call, r, line)), epsilon_of(call)));
    for (size_t i = 0; i < line.size(); ++i) out[i] = r.divide(line[i], size);
  });
  y.type = call[1].type;
  return only(scaled(r, std::move(y), call[1]));
}

Arrays mean_variance_norm(const Call& call) {
  const Rounding& r = call.rounding;
  const Array& x = call[0];
  std::vector<int64_t> axes = call.node.attribute("axes") ? call.list("axes") : std::vector<int64_t>{0, 2, 3};
  if (axes.empty()) axes = axes_from(0, x.rank());
  const Array means = reduce(x, axes, true, [&](Line line) { return mean(r, line); });
  const Array deviations = reduce(x, axes, true, [&](Line line) {
    return r.add(root(r, moments_of(call, line).variance), epsilon_of(call, 1e-9F));
  });
  Array y = combine(x, means, [&](Number a, Number b) { return r.subtract(a, b); });
  return only(combine(std::move(y), deviations, [&](Number a, Number b) { return r.divide(a, b); }));
}

Arrays lp_norm(const Call& call) {
  const Rounding& r = call.rounding;
  const bool is_euclidean = call.integer("p", 2) == 2;
  const int axis = call.axis(-1);
  return only(along(call[0], axis, call[0].shape[axis], [&](Line line, Out y) {
    const Number total = call.inner(sum(r, is_euclidean ? squares(call, r, line) : magnitudes(line)));
    const Number norm = is_euclidean ? root(r, total) : total;
    for (size_t i = 0; i < line.size(); ++i) {
      y[i] = norm.value == 0 ? truth(false, line[i].slack > 0) : r.divide(line[i], norm);
    }
  }));
}

Arrays local_response_norm(const Call& call) {
  const Rounding& r = call.rounding;
  const int64_t size = call.integer("size", 0);
  require(size > 0 && call[0].rank() >= 2, "it needs a size and channels");
  const Number gain = r.round({call.real("alpha", 1e-4F) / static_cast<double>(size)});
  const Number bias{call.real("bias", 1)};
  const Number beta{call.real("beta", 0.75)};
  const int64_t channels = call[0].shape[1];
  return only(along(call[0], 1, channels, [&](Line line, Out y) {
    const std::vector<Number> squared = squares(call, r, line);
    // A running sum, which adds one square and takes one away, keeps the rounding of those that have left it.
    const double left_over = r.of_sum(static_cast<double>(channels)) * largest(squared).value;
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t first = std::max<int64_t>(0, c - (size - 1) / 2);
      const int64_t last = std::min(channels - 1, c + size / 2);
      Number total = call.inner(sum(r, Line(squared).subspan(first, last - first + 1)));
      total.slack += left_over;
      y[c] = r.divide(line[c], power(r, r.add(bias, r.multiply(gain, total)), beta));
    }
  }));
}

}  // namespace

void add_normalization(Operators& operators) {
  operators["BatchNormalization"] = batch_norm;
  operators["GroupNormalization"] = group_norm;
  operators["InstanceNormalization"] = instance_norm;
  operators["LayerNormalization"] = layer_norm;
  operators["LpNormalization"] = lp_norm;
  operators["LRN"] = local_response_norm;
  operators["MeanVarianceNormalization"] = mean_variance_norm;
  operators["RMSNormalization"] = rms_norm;
  operators["Softmax"] = operators["LogSoftmax"] = softmax;
}

}  // namespace samebit::float64
