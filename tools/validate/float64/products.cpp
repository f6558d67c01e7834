#include <algorithm>
#include <array>

#include "tools/validate/float64/operators.hpp"

#if defined(__x86_64__) && defined(__GLIBC__)
#define SAMEBIT_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define SAMEBIT_WIDE_VECTORS
#endif

namespace samebit::float64 {
namespace {

/// The columns that are computed together: their sums fit in registers.
constexpr int64_t kColumns = 32;
/// The rows of a panel that stay in the first-level cache.
constexpr int64_t kPanelRows = 96;
using PanelRow = std::array<double, kColumns>;

/// sums = left x panel, where `left` has one row for each of `sums`.
SAMEBIT_WIDE_VECTORS void multiply(const double* left, const std::vector<PanelRow>& panel,
                                   std::vector<PanelRow>& sums) {
  const int64_t depth = std::ssize(panel);
  std::fill(sums.begin(), sums.end(), PanelRow{});
  for (int64_t first = 0; first < depth; first += kPanelRows) {
    const int64_t last = std::min(depth, first + kPanelRows);
    for (int64_t row = 0; row < std::ssize(sums); ++row) {
      PanelRow sum = sums[row];
      for (int64_t k = first; k < last; ++k) {
        const double factor = left[row * depth + k];
#pragma GCC unroll 32
        for (int64_t column = 0; column < kColumns; ++column) sum[column] += factor * panel[k][column];
      }
      sums[row] = sum;
    }
  }
}

std::vector<double> values_of(const Array& x) {
  std::vector<double> values(x.count());
  for (int64_t i = 0; i < x.count(); ++i) values[i] = x[i].value;
  return values;
}

/// The largest finite size and the largest slack along `axis`.
Array peaks(const Array& x, int axis) {
  return along(x, axis, 1, [](Line line, Out peak) {
    peak[0] = {};
    for (const Number& number : line) {
      if (!std::isfinite(number.value)) continue;
      peak[0] = {std::max(peak[0].value, std::abs(number.value)), std::max(peak[0].slack, number.slack)};
    }
  });
}

/// What rounding can do to a sum of products, with the errors of its terms taken as independent. One factor
/// of each term is the peak of its channel, which serves a whole map at the cost of one pixel, and also
/// covers Winograd's algorithm, where a pixel shares its neighbours' errors.
class Spread {
 public:
  Spread(const Rounding& rounding, int64_t terms)
      : relative_(rounding.of_sum(static_cast<double>(terms)) + rounding.sum_step) {}

  void add(Number weight, Number peak) {
    const double error =
        std::abs(weight.value) * (peak.slack + relative_ * peak.value) + weight.slack * peak.value;
    squares_ += error * error;
  }
  Number around(double sum) const { return {sum, std::sqrt(squares_) + relative_ * std::abs(sum)}; }

 private:
  double relative_;
  double squares_ = 0;
};

/// For one spatial axis: the input that each tap of each output reads, or -1.
using Sources = std::vector<std::vector<int64_t>>;

/// The offsets in a plane that each tap of one output pixel reads, or -1.
void find_offsets(const std::vector<Sources>& axes, const Shape& input, const Shape& pixel,
                  std::vector<int64_t>& offsets) {
  offsets.assign(1, 0);
  for (int axis = 0; axis < pixel.rank(); ++axis) {
    const std::vector<int64_t>& taps = axes[axis][pixel[axis]];
    offsets.resize(offsets.size() * taps.size());
    for (size_t i = offsets.size(); i-- > 0;) {
      const int64_t outer = offsets[i / taps.size()];
      const int64_t inner = taps[i % taps.size()];
      offsets[i] = outer < 0 || inner < 0 ? -1 : outer * input[axis + 2] + inner;
    }
  }
}

std::vector<Spread> channel_spreads(const Call& call, const Array& weights, int64_t groups, int64_t taps) {
  const Array& x = call[0];
  const Array peak =
      peaks(peaks(reshaped(x, {x.shape[0], x.shape[1], x.shape.part(2, x.rank()).count()}), 2), 0);
  const int64_t depth = weights.shape[1] * taps;
  std::vector<Spread> spreads(weights.shape[0], Spread(call.rounding, depth));
  for (int64_t m = 0; m < weights.shape[0]; ++m) {
    const int64_t first = m / (weights.shape[0] / groups) * weights.shape[1];
    for (int64_t k = 0; k < depth; ++k) spreads[m].add(weights[m * depth + k], peak[first + k / taps]);
  }
  return spreads;
}

/// `weights` is [M, C / groups, taps...].
Array convolve(const Call& call, const Array& weights, const std::vector<Sources>& axes) {
  const Array& x = call[0];
  const Array* bias = call.optional(2);
  const int64_t groups = call.integer("group", 1);
  const int64_t maps = weights.shape[0];
  const int64_t channels = weights.shape[1];
  require(
      groups > 0 && maps % groups == 0 && channels * groups == x.shape[1] && (!bias || bias->count() == maps),
      "the weights do not fit the input");
  Shape shape{x.shape[0], maps};
  for (const Sources& axis : axes) shape.push_back(std::ssize(axis));
  Array y(x.type, shape);
  const Shape map = shape.part(2, shape.rank());
  const int64_t pixels = map.count();
  const int64_t plane = x.shape.part(2, x.rank()).count();
  const int64_t taps = weights.shape.part(2, weights.rank()).count();
  const std::vector<Spread> spreads = channel_spreads(call, weights, groups, taps);
  const std::vector<double> left = values_of(weights);
  const std::vector<double> source = values_of(x);

  std::vector<PanelRow> panel(channels * taps);
  std::vector<PanelRow> sums(maps / groups);
  std::array<std::vector<int64_t>, kColumns> offsets;
  Shape pixel = Shape::filled(map.rank(), 0);
  for (int64_t first = 0; first < pixels; first += kColumns) {
    const int64_t columns = std::min(kColumns, pixels - first);
    for (int64_t j = 0; j < columns; ++j, next_index(pixel, map))
      find_offsets(axes, x.shape, pixel, offsets[j]);
    for (int64_t part = 0; part < x.shape[0] * groups; ++part) {
      for (int64_t k = 0; k < channels * taps; ++k) {
        const double* from = source.data() + (part * channels + k / taps) * plane;
        const int64_t tap = k % taps;
        for (int64_t j = 0; j < columns; ++j) panel[k][j] = offsets[j][tap] < 0 ? 0 : from[offsets[j][tap]];
      }
      multiply(left.data() + part % groups * sums.size() * panel.size(), panel, sums);
      for (int64_t row = 0; row < std::ssize(sums); ++row) {
        const int64_t channel = part * std::ssize(sums) + row;
        const Spread& spread = spreads[channel % maps];
        const Number shift = bias ? (*bias)[channel % maps] : Number();
        for (int64_t j = 0; j < columns; ++j) {
          y[channel * pixels + first + j] = call.rounding.add(spread.around(sums[row][j]), shift);
        }
      }
    }
  }
  return y;
}

Shape kernel_of(const Call& call) {
  require(call[1].rank() > 2, "the weights have no spatial axis");
  return call[1].shape.part(2, call[1].rank());
}

Array conv(const Call& call) {
  std::vector<Sources> axes;
  for (const Window& window : windows_of(call, kernel_of(call))) {
    require(window.output >= 0, "the kernel is larger than the input");
    Sources& sources = axes.emplace_back(window.output);
    for (int64_t position = 0; position < window.output; ++position) {
      for (int64_t tap = 0; tap < window.kernel; ++tap) {
        const int64_t place = window.place(position, tap);
        sources[position].push_back(place >= 0 && place < window.input ? place : -1);
      }
    }
  }
  return convolve(call, call[1], axes);
}

Arrays fused_conv(const Call& call) {
  Array y = conv(call);
  if (call.optional(3)) {
    const Array residual = expanded(call[3], y.shape);
    for (int64_t i = 0; i < y.count(); ++i) y[i] = call.rounding.add(y[i], residual[i]);
  }
  const onnx::Attribute* given = call.node.attribute("activation_params");
  std::vector<float> parameters = given ? given->numbers : std::vector<float>();
  parameters.resize(2);
  const std::string activation = call.word("activation", "Identity");
  return only(
      activation == "Identity" ? y : activate(call, activation, std::move(y), parameters[0], parameters[1]));
}

/// The window of the convolution that this one is the transpose of: its input is this one's output.
Window transposed_window(const Call& call, Window w, int axis) {
  const int axes = call[0].rank() - 2;
  const std::string automatic = call.word("auto_pad", "NOTSET");
  const int64_t full = (w.input - 1) * w.stride + w.span() + call.per_axis("output_padding", axes, 0)[axis];
  const onnx::Attribute* asked = call.node.attribute("output_shape");
  w.output = w.input;
  if (asked || automatic.starts_with("SAME")) {
    w.input = asked ? asked->integers.at(asked->integers.size() - axes + axis) : w.input * w.stride;
    const int64_t total = std::max<int64_t>(0, full - w.input);
    w.before = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
  } else {
    w.input = full - w.before - w.after;
  }
  require(w.input >= 0, "the padding is larger than the output");
  return w;
}

Arrays conv_transpose(const Call& call) {
  const Shape kernel = kernel_of(call);
  std::vector<Sources> axes;
  for (const Window& forward : windows_of(call, kernel)) {
    const Window window = transposed_window(call, forward, static_cast<int>(axes.size()));
    Sources& sources = axes.emplace_back(window.input, std::vector<int64_t>(window.kernel, -1));
    for (int64_t position = 0; position < window.output; ++position) {
      for (int64_t tap = 0; tap < window.kernel; ++tap) {
        const int64_t place = window.place(position, tap);
        if (place >= 0 && place < window.input) sources[place][tap] = position;
      }
    }
  }
  const int64_t groups = call.integer("group", 1);
  require(groups > 0, "there are no groups");
  Shape shape = call[1].shape;
  const Array grouped = reshaped(call[1], {groups, shape[0] / groups, shape[1], kernel.count()});
  shape[0] = grouped.shape[2] * groups;
  shape[1] = grouped.shape[1];
  return only(convolve(call, reshaped(transposed(grouped, {0, 2, 1, 3}), shape), axes));
}

/// a [batch, M, K] times b [batch, K, N].
Array matrix_product(const Rounding& rounding, const Array& a, const Array& b) {
  require(a.shape[2] == b.shape[1], a.shape, " cannot be multiplied by ", b.shape);
  const int64_t rows = a.shape[1];
  const int64_t depth = a.shape[2];
  const int64_t width = b.shape[2];
  Array y(a.type, {a.shape[0], rows, width});
  const Array peak = peaks(a, 1);
  const std::vector<double> left = values_of(a);
  std::vector<PanelRow> panel(depth);
  std::vector<PanelRow> sums(rows);
  for (int64_t n = 0; n < a.shape[0]; ++n) {
    for (int64_t first = 0; first < width; first += kColumns) {
      const int64_t columns = std::min(kColumns, width - first);
      std::vector<Spread> spreads(columns, Spread(rounding, depth));
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = 0; j < columns; ++j) {
          const Number& weight = b[(n * depth + k) * width + first + j];
          panel[k][j] = weight.value;
          spreads[j].add(weight, peak[n * depth + k]);
        }
      }
      multiply(left.data() + n * rows * depth, panel, sums);
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t j = 0; j < columns; ++j) {
          y[(n * rows + row) * width + first + j] = rounding.round(spreads[j].around(sums[row][j]));
        }
      }
    }
  }
  return y;
}

Arrays gemm(const Call& call) {
  const auto factor = [&](int input, const char* flag) {
    const int rank = call[input].rank();
    if (call.integer(flag, 0) == 0 || rank < 2) return call[input];
    Shape order;
    for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
    std::swap(order[rank - 2], order[rank - 1]);
    return transposed(call[input], order);
  };
  const Number alpha{call.real("alpha", 1)};
  const Number beta{call.real("beta", 1)};
  Array y = matmul(call.rounding_for(call[0].type), factor(0, "transA"), factor(1, "transB"));
  // Integers that are scaled are scaled as floats.
  const bool scales = alpha.value != 1 || beta.value != 1;
  const Rounding r = scales ? call.rounding : call.rounding_for(y.type);
  const Array zero(y.type, {});
  y = combine(
      std::move(y), call.optional(2) && beta.value != 0 ? call[2] : zero,
      [&](Number product, Number bias) { return r.add(r.multiply(product, alpha), r.multiply(bias, beta)); });
  return only(scales ? truncated(std::move(y)) : std::move(y));
}

}  // namespace

Array matmul(const Rounding& rounding, const Array& left, const Array& right) {
  require(left.rank() > 0 && right.rank() > 0, "a factor is a scalar");
  const auto batch_of = [](const Array& x) { return x.shape.part(0, std::max(0, x.rank() - 2)); };
  const Shape batch = broadcast(batch_of(left), batch_of(right));
  const auto stack = [&](const Array& x, const Shape& as_matrix) {
    const Array matrices = x.rank() == 1 ? reshaped(x, as_matrix) : x;
    Shape shape = batch;
    for (const int back : {2, 1}) shape.push_back(matrices.shape[matrices.rank() - back]);
    return reshaped(expanded(matrices, shape), {batch.count(), shape[batch.rank()], shape[batch.rank() + 1]});
  };
  Array y = matrix_product(rounding, stack(left, {1, left.count()}), stack(right, {right.count(), 1}));
  Shape shape = batch;
  if (left.rank() > 1) shape.push_back(y.shape[1]);
  if (right.rank() > 1) shape.push_back(y.shape[2]);
  return reshaped(std::move(y), shape);
}

void add_products(Operators& operators) {
  operators["Conv"] = [](const Call& call) { return only(conv(call)); };
  operators["com.microsoft.FusedConv"] = fused_conv;
  operators["ConvTranspose"] = conv_transpose;
  operators["MatMul"] = [](const Call& call) {
    return only(matmul(call.rounding_for(call[0].type), call[0], call[1]));
  };
  operators["Gemm"] = gemm;
}

}  // namespace samebit::float64
