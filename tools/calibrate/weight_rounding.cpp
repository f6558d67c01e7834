// Each weight's rounding error can be made up for by the weights that are rounded after it, as far as their
// inputs vary together (Frantar et al., "GPTQ", 2022). With the terms' products factored as L D L^T, the
// results' squared error is the sum of D[j] * (e[j] + sum of L[i][j] * e[i] for i > j)^2, where e is each
// weight's error. So the weights are rounded from the last to the first, each to make its own square small.

#include "tools/calibrate/weight_rounding.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "converter/precision/int8.hpp"
#include "kernels/int8.hpp"

namespace samebit::calibration {
namespace {

/// This share of the average square is added to each term's, so that no weight leans on a term that the
/// samples hardly showed.
constexpr double kDamping = 0.01;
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
    const double chance = static_cast<double>(terms) / static_cast<double>(products.count());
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

/// x86 without VNNI is a third faster on a layer whose weights are in small pairs (kernels/int8.hpp). This
/// gives each term the other of its pair, or itself. A layer for Winograd has no pairs.
std::vector<int64_t> partners_of(const Layer& layer, const Shape& weights) {
  const WeightLayout layout(layer.primitive, weights);
  std::vector<int64_t> partners(layout.terms());
  std::iota(partners.begin(), partners.end(), 0);
  const auto* conv = layer.as<op::Conv>();
  if (conv && conv->algorithm == op::Algorithm::Winograd &&
      layout.depth >= kernels::Int8Winograd::kFewestChannels)
    return partners;
  const int64_t joined = precision::adjacent_taps(layer, weights);
  for (int64_t first = 0; first < layout.taps; first += joined) {
    const auto term_at = [&](int64_t place) {
      return place % layout.depth * layout.taps + first + place / layout.depth;
    };
    for (int64_t place = 1; place < joined * layout.depth; place += 2)
      std::swap(partners[term_at(place - 1)], partners[term_at(place)]);
  }
  return partners;
}

/// `partner` is the level of the other weight of its pair, or 0 if that has none yet.
float nearest_level(float steps, float partner) {
  constexpr float kPair = kernels::Int8Form::kSmallPair;
  return std::clamp(std::rint(steps), std::max(-127.0F, -kPair - partner), std::min(127.0F, kPair - partner));
}

/// `steps` is [term][output], and so is the result. Without factors, each is rounded by itself.
std::vector<float> levels_of(std::span<const float> steps, std::span<const int64_t> partners,
                             const Factors* factors) {
  const int64_t terms = std::ssize(partners), outputs = std::ssize(steps) / terms;
  constexpr float kLeeway = precision::kMostWeightSteps - 1;
  std::vector<float> levels(steps.size()), errors(steps.size()), debt(outputs);
  for (int64_t j = terms - 1; j >= 0; --j) {
    std::ranges::fill(debt, 0);
    for (int64_t i = j + 1; factors && i < terms; ++i)
      add_multiple(debt.data(), &errors[i * outputs], factors->upper[j * terms + i], outputs);
    const int64_t term = factors ? factors->order[j] : j;
    for (int64_t n = 0; n < outputs; ++n) {
      const float exact = steps[term * outputs + n];
      const float owed = std::isfinite(debt[n]) ? std::clamp(debt[n], -kLeeway, kLeeway) : 0;
      levels[term * outputs + n] = nearest_level(exact + owed, levels[partners[term] * outputs + n]);
      errors[j * outputs + n] = exact - levels[term * outputs + n];
    }
  }
  return levels;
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

void round_weights(const Layer& product, const Tensor& weights, const TermProducts& products,
                   LayerCalibration& layer) {
  const WeightLayout layout(product.primitive, weights.shape);
  const int64_t outputs = layout.outputs(), terms = layout.terms();
  const auto index_of = [&](int64_t output, int64_t term) {
    return layout.index(output, term / layout.taps) + term % layout.taps;
  };
  const std::vector<int64_t> partners = partners_of(product, weights.shape);
  std::vector<float> exact(terms * outputs);
  std::vector<double> scaled(terms);
  for (int64_t n = 0; n < outputs; ++n) {
    for (int64_t k = 0; k < terms; ++k)
      scaled[k] = double{weights.as<float>()[index_of(n, k)]} /
                  layer.input_factor[n / layout.filters * layout.depth + k / layout.taps];
    double step = kSmallestScale;
    for (int64_t k = 0; k < terms; ++k) {
      const double pair = partners[k] == k ? 0 : scaled[k] + scaled[partners[k]];
      step = std::max({step, std::abs(scaled[k]) / 127, std::abs(pair) / kernels::Int8Form::kSmallPair});
    }
    const double scale = layer.scale.emplace_back(static_cast<float>(step));
    for (int64_t k = 0; k < terms; ++k) exact[k * outputs + n] = static_cast<float>(scaled[k] / scale);
  }

  std::vector<float> levels = levels_of(exact, partners, nullptr);
  if (const Factors factors(products, layer.input_factor); !factors.order.empty()) {
    std::vector<float> in_turn = levels_of(exact, partners, &factors);
    if (measured_error(products, layer, exact, in_turn) < measured_error(products, layer, exact, levels))
      levels = std::move(in_turn);
  }
  layer.weights.resize(levels.size());
  for (int64_t n = 0; n < outputs; ++n) {
    for (int64_t k = 0; k < terms; ++k)
      layer.weights[index_of(n, k)] = static_cast<int8_t>(levels[k * outputs + n]);
  }
}

}  // namespace samebit::calibration
