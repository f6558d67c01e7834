// Each weight's rounding error can be made up for by the weights that are rounded after it, as far as their
// inputs vary together (Frantar et al., "GPTQ", 2022). With the terms' products factored as L D L^T, the
// results' squared error is the sum of D[j] * (e[j] + sum of L[i][j] * e[i] for i > j)^2, where e is each
// weight's error. So the weights are rounded from the last to the first, each to make its own square small.

#include "tools/calibrate/weight_rounding.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "converter/precision/int8.hpp"

namespace samebit::calibration {
namespace {

/// This share of the average square is added to each term's, so that no weight leans on a term that the
/// samples hardly showed.
const double kDamping = knob("K_DAMP", 0.01);
constexpr float kSmallestScale = 0x1p-60F;

void add_multiple(float* to, const float* from, float factor, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

/// The terms' products in steps of the input, factored.
struct Factors {
  std::vector<int64_t>
      order;                 ///< Of the terms, with the largest last, since the others can make up for them.
  std::vector<float> upper;  ///< [j][i] is L[i][j], for i > j.

  /// It has no order if the products give nothing to go by.
  Factors(const TermProducts& products, std::span<const float> input_factor) {
    if (!products.sums()) return;
    const int64_t terms = products.sums().shape[0], taps = terms / std::ssize(input_factor);
    const auto product = [&](int64_t a, int64_t b) {
      return double{products.sums().as<float>()[a * terms + b]} * input_factor[a / taps] *
             input_factor[b / taps];
    };
    double average = 0;
    for (int64_t k = 0; k < terms; ++k) average += product(k, k) / static_cast<double>(terms);
    if (!std::isnormal(average)) return;
    order.resize(terms);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t k) { return product(k, k); });

    // Where the dot products are few beside the terms, much of what they show is chance.
    const double chance =
        knob("K_CHANCE", 0.25) * static_cast<double>(terms) / static_cast<double>(products.count());
    upper.resize(terms * terms);
    for (int64_t j = 0; j < terms; ++j) {
      float* row = &upper[j * terms];
      for (int64_t i = j; i < terms; ++i) row[i] = static_cast<float>(product(order[j], order[i]) / average);
      row[j] += static_cast<float>(kDamping * (1 + 10 * chance * row[j]));
    }
    std::vector<float> pivots(terms);
    for (int64_t j = 0; j < terms; ++j) {
      float* row = &upper[j * terms];
      for (int64_t k = 0; k < j; ++k)
        add_multiple(row + j, &upper[k * terms + j], -upper[k * terms + j] * pivots[k], terms - j);
      pivots[j] = std::max(row[j], static_cast<float>(kDamping / 2));
      for (int64_t i = j + 1; i < terms; ++i) row[i] /= pivots[j];
    }
  }
};

float nearest_level(float steps) { return std::clamp(std::rint(steps), -127.0F, 127.0F); }

/// `steps` is [term][output], and becomes whole numbers.
void round_in_turn(std::vector<float>& steps, const Factors& factors, int64_t outputs) {
  const int64_t terms = std::ssize(factors.order);
  constexpr float kLeeway = precision::kMostWeightSteps - 1;
  std::vector<float> errors(steps.size()), debt(outputs);
  for (int64_t j = terms - 1; j >= 0; --j) {
    std::ranges::fill(debt, 0);
    for (int64_t i = j + 1; i < terms; ++i)
      add_multiple(debt.data(), &errors[i * outputs], factors.upper[j * terms + i], outputs);
    float* row = &steps[factors.order[j] * outputs];
    for (int64_t n = 0; n < outputs; ++n) {
      const float level =
          nearest_level(row[n] + (std::isfinite(debt[n]) ? std::clamp(debt[n], -kLeeway, kLeeway) : 0));
      errors[j * outputs + n] = row[n] - level;
      row[n] = level;
    }
  }
}

/// The squared error that the samples' dot products get from a change to the weights. It takes a few outputs.
double measured_error(const TermProducts& products, const LayerCalibration& layer,
                      std::span<const float> exact, std::span<const float> rounded) {
  constexpr int64_t kMeasuredOutputs = 16;
  const int64_t terms = products.sums().shape[0], outputs = std::ssize(layer.scale);
  const int64_t taps = terms / std::ssize(layer.input_factor);
  double sum = 0;
  std::vector<float> change(terms), image(terms);
  for (int64_t n = 0; n < outputs; n += (outputs - 1) / kMeasuredOutputs + 1) {
    std::ranges::fill(image, 0);
    for (int64_t k = 0; k < terms; ++k) {
      change[k] =
          (rounded[k * outputs + n] - exact[k * outputs + n]) * layer.scale[n] * layer.input_factor[k / taps];
      add_multiple(image.data(), products.sums().as<float>() + k * terms, change[k], terms);
    }
    sum = std::inner_product(change.begin(), change.end(), image.begin(), sum);
  }
  return sum;
}

}  // namespace

void round_weights(const Filters& filters, const TermProducts& products, LayerCalibration& layer) {
  const WeightLayout& layout = filters.layout;
  const int64_t outputs = layout.outputs();
  const auto for_each_term = [&](int64_t output, const auto& visit) {
    for (int64_t i = 0; i < layout.depth; ++i) {
      const double factor = layer.input_factor[output / layout.filters * layout.depth + i];
      for (int64_t tap = 0; tap < layout.taps; ++tap)
        visit((i * layout.taps + tap) * outputs + output, layout.index(output, i) + tap, factor);
    }
  };

  std::vector<float> exact(layout.terms() * outputs);
  for (int64_t n = 0; n < outputs; ++n) {
    double peak = 0;
    for_each_term(n, [&](int64_t, int64_t weight, double factor) {
      peak = std::max(peak, std::abs(filters.weights[weight] / factor));
    });
    const double scale = layer.scale.emplace_back(std::max(static_cast<float>(peak / 127), kSmallestScale));
    for_each_term(n, [&](int64_t place, int64_t weight, double factor) {
      exact[place] = static_cast<float>(filters.weights[weight] / factor / scale);
    });
  }

  std::vector<float> levels(exact.size());
  std::ranges::transform(exact, levels.begin(), nearest_level);
  if (const Factors factors(products, layer.input_factor); !factors.order.empty()) {
    std::vector<float> in_turn = exact;
    round_in_turn(in_turn, factors, outputs);
    if (measured_error(products, layer, exact, in_turn) < measured_error(products, layer, exact, levels))
      levels = std::move(in_turn);
  }
  layer.weights.resize(levels.size());
  for (int64_t n = 0; n < outputs; ++n)
    for_each_term(n, [&](int64_t place, int64_t weight, double) {
      layer.weights[weight] = static_cast<int8_t>(levels[place]);
    });
}

}  // namespace samebit::calibration
