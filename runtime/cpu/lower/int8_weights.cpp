#include "runtime/cpu/lower/int8_weights.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/pack.hpp"

namespace samebit::cpu {
namespace {

/// A term of the packed dot product.
struct PackedTerm {
  int64_t weight;  ///< From a channel's first.
  int64_t input;   ///< Its channel within the group.
  int64_t place;   ///< Counting the zeros that fill up each run.
};

bool has_plain_weights(const Int8Filters& filters) {
  return filters.weights.type == DataType::kInt8 && !filters.weight_zero;
}

int64_t terms_of_run(const Int8Filters& filters, const kernels::Int8Form& form) {
  return kernels::round_up(filters.layout.depth * (filters.joins_columns ? filters.columns : 1), form.turn);
}

std::vector<PackedTerm> packed_terms(const Int8Filters& filters, int64_t run_terms) {
  const int64_t depth = filters.layout.depth;
  std::vector<PackedTerm> terms;
  for (int64_t tap = 0; tap < filters.rows * filters.columns; ++tap) {
    const int64_t row = tap / filters.columns, column = tap % filters.columns;
    const int64_t weight = filters.first_tap + row * filters.row_step + column * filters.column_step;
    const int64_t place = filters.joins_columns ? row * run_terms + column * depth : tap * run_terms;
    for (int64_t i = 0; i < depth; ++i)
      terms.push_back({weight + i * filters.layout.depth_stride(), i, place + i});
  }
  return terms;
}

/// Of each input channel, as the kernel stages them.
std::vector<int32_t> staged_zero_points(const Int8Filters& filters, const kernels::Int8Form& form) {
  const int shift = (filters.data_type == DataType::kInt8 ? 128 : 0) - (form.is_signed ? 128 : 0);
  std::vector<int32_t> zeros(filters.layout.inputs());
  for (int64_t c = 0; c < std::ssize(zeros); ++c) zeros[c] = zero_point_of(filters.data_zero, c) + shift;
  return zeros;
}

}  // namespace

const kernels::Int8Form& fastest_form(const Int8Filters& filters, const kernels::Int8Form& form) {
  if (!form.for_small_pairs || !has_plain_weights(filters)) return form;
  const std::vector<PackedTerm> terms = packed_terms(filters, terms_of_run(filters, *form.for_small_pairs));
  for (int64_t channel = 0, outputs = filters.layout.outputs(); channel < outputs * filters.pixels;
       ++channel) {
    const int8_t* first =
        filters.weights.as<int8_t>() + filters.layout.index(channel % outputs, 0) + channel / outputs;
    for (size_t i = 1; i < terms.size(); ++i) {
      if (terms[i].place % 2 == 1 &&
          std::abs(first[terms[i - 1].weight] + first[terms[i].weight]) > kernels::Int8Form::kSmallPair)
        return form;
    }
  }
  return *form.for_small_pairs;
}

Int8Weights::Int8Weights(const Int8Filters& filters, const kernels::Int8Form& wanted, int lanes)
    : form(&wanted) {
  const WeightLayout& layout = filters.layout;
  const int64_t runs =
      filters.columns == 0 ? 0 : filters.rows * (filters.joins_columns ? 1 : filters.columns);
  const int64_t run_terms = terms_of_run(filters, wanted);
  run_bytes = run_terms * form->term_bytes;
  const std::vector<PackedTerm> terms = packed_terms(filters, run_terms);
  const std::vector<int32_t> zeros = staged_zero_points(filters, wanted);

  kernels::PanelLayout arranged = kernels::lay_out_panels({lanes, form->panel_vectors}, layout.groups, 1,
                                                          runs * run_bytes, layout.filters * filters.pixels);
  panels = std::move(arranged.panels);
  const int64_t ones_bytes =
      form->term_bytes == 1 && !has_plain_weights(filters) ? runs * run_bytes * lanes : 0;
  bytes = ones_bytes + arranged.floats;
  memory = allocate_aligned(bytes);
  std::memset(memory.get(), 0, bytes);
  start.resize(layout.outputs() * filters.pixels + kernels::kMaxLanes);
  weight_offsets = sums = start;

  const int group_bits = std::countr_zero(static_cast<unsigned>(form->group));
  const auto put = [&](std::byte* panel, int64_t width, int64_t lane, int64_t place, int weight) {
    const int64_t at = (((place >> group_bits) * width + lane) << group_bits) + (place & (form->group - 1));
    if (form->term_bytes == 1) {
      reinterpret_cast<int8_t*>(panel)[at] = static_cast<int8_t>(weight);
    } else {
      reinterpret_cast<int16_t*>(panel)[at] = static_cast<int16_t>(weight);
    }
  };
  for (int64_t lane = 0; lane < lanes && ones_bytes > 0; ++lane) {
    for (const PackedTerm& term : terms) put(memory.get(), lanes, lane, term.place, 1);
  }

  const int flip = filters.weights.type == DataType::kInt8 ? 128 : 0;
  std::vector<int> centered(terms.size());
  for (kernels::Panel& panel : panels) {
    panel.offset += ones_bytes;
    panel.input_channel = panel.output_channel / (layout.filters * filters.pixels) * layout.depth;
    const int64_t width = kernels::round_up(panel.channels, lanes);
    for (int64_t lane = 0; lane < panel.channels; ++lane) {
      const int64_t channel = panel.output_channel + lane, output = channel % layout.outputs();
      const uint8_t* first =
          filters.weights.as<uint8_t>() + layout.index(output, 0) + channel / layout.outputs();
      const int zero = zero_point_of(filters.weight_zero, output) + flip;
      int lowest = 0, highest = 0, sum = 0, sizes = 0, at_zero = 0;
      for (size_t i = 0; i < terms.size(); ++i) {
        const int weight = centered[i] = (first[terms[i].weight] ^ flip) - zero;
        lowest = std::min(lowest, weight);
        highest = std::max(highest, weight);
        sum += weight;
        sizes += std::abs(weight);
        at_zero += weight * zeros[panel.input_channel + terms[i].input];
      }
      const int offset = ones_bytes == 0 ? 0 : highest > 127 ? highest - 127 : std::min(lowest + 128, 0);
      for (size_t i = 0; i < terms.size(); ++i)
        put(memory.get() + panel.offset, width, lane, terms[i].place, centered[i] - offset);
      start[channel] = -at_zero;
      sums[channel] = sum;
      weight_offsets[channel] = offset;
      has_offsets = has_offsets || offset != 0;
      has_lowest_weight = has_lowest_weight || lowest - offset == -128;
      largest = std::max({largest, -lowest, highest});
      largest_sum = std::max(largest_sum, 255 * sizes);
    }
  }
  starts_at_origin = form->converts_slowly && largest_sum < 1 << 22;
  if (!starts_at_origin) return;
  for (int32_t& first : start) first += std::bit_cast<int32_t>(kernels::Int8Conv::kSumOrigin);
}

}  // namespace samebit::cpu
