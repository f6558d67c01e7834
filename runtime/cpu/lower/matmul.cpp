#include "kernels/pack.hpp"
#include "runtime/cpu/lower/general_conv.hpp"
#include "runtime/cpu/lower/int8_conv.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

Order swapped_last(int rank) { return innermost(rank, rank - 2); }

View flipped(const View& view) { return view.transposed(swapped_last(view.rank())); }

Shape with_last(const Shape& shape, int64_t rows, int64_t columns) {
  Shape result = shape.part(0, shape.rank() - 2);
  result.push_back(rows);
  result.push_back(columns);
  return result;
}

void pack_matrix(const kernels::Kernels& kernels, std::span<const kernels::Panel> panels, void* packed,
                 Format format, const kernels::Line& matrix, int64_t depth) {
  for (const kernels::Panel& panel : panels)
    kernels::pack_panel(kernels, panel, packed, format, matrix.moved(0, panel.output_channel), depth);
}

DataType type_of(Format format) {
  switch (format) {
    case Format::kFloat:
    case Format::kRounded: return DataType::kFloat32;
    case Format::kHalf: return DataType::kFloat16;
    case Format::kUint8: return DataType::kUint8;
    case Format::kInt8: return DataType::kInt8;
  }
  __builtin_unreachable();
}

/// Packs each matrix of `right` at every run. Returns them as [..., 1, floats].
View pack_at_run_time(Lowering& lowering, const View& right, const kernels::PanelLayout& layout) {
  const Format format = lowering.weight_format();
  const int rank = right.rank();
  const View packed =
      lowering.temporary(type_of(format), with_last(right.shape, 1, layout.floats), row_major(rank));
  const int64_t depth = right.shape[rank - 2];
  const View views[] = {packed, right.sliced(rank - 2, 0, 1)};
  Step step = nest_step("pack", views, {.channel_axis = rank - 1, .batch_axes = rank - 2});
  step.by_rows = false;
  step.ports[1].access = Access::kConverts;
  step.parts = std::ssize(layout.panels);
  step.cycles = 2 * lowering.sweep_cycles(packed.shape.count());
  step.run = [=, panels = layout.panels, &kernels = lowering.product_kernels(),
              stride = right.strides[rank - 2]](const Work& work) {
    const Image& matrix = work.images[1];
    pack_matrix(kernels, std::span(panels).subspan(work.parts.begin, work.parts.size()), work.images[0].data,
                format, {matrix.data, stride, matrix.channel_stride, matrix.format}, depth);
  };
  lowering.add(std::move(step));
  return packed;
}

/// Row by row, on dense matrices.
View lower_integer_matmul(Lowering& lowering) {
  const Fact& fact = lowering.results()[0];
  if (fact.type != DataType::kInt32 && fact.type != DataType::kInt64) return {};
  const int rank = fact.shape.rank();
  const View left = lowering.row_major_view(lowering.view(lowering.input(0)));
  const View right = lowering.row_major_view(lowering.view(lowering.input(1)));
  const int64_t rows = fact.shape[rank - 2], depth = left.shape[left.rank() - 1],
                columns = fact.shape[rank - 1];
  const View views[] = {lowering.temporary(fact.type, fact.shape, row_major(rank)),
                        left.broadcast_to(with_last(fact.shape, rows, depth)),
                        right.broadcast_to(with_last(fact.shape, depth, columns))};
  Step step = free_step("integer matmul", views, rows);
  step.batch = fact.shape.part(0, rank - 2);
  for (int i = 0; i < 3; ++i) step.ports[i].batch_strides = views[i].strides.part(0, rank - 2);
  step.cycles = lowering.sweep_cycles(fact.shape.count()) * static_cast<double>(depth);
  step.run = [=, size = size_of(fact.type), kernel = lowering.kernels().integer_gemm](const Work& work) {
    for (int64_t row = work.rows.begin; row < work.rows.end; ++row) {
      kernel(size == 4 ? kernels::Lane::kInt32 : kernels::Lane::kInt64,
             work.images[0].row<std::byte>(0) + row * columns * size,
             work.images[1].row<std::byte>(0) + row * depth * size, work.images[2].data, depth, columns);
    }
  };
  lowering.add(std::move(step));
  return views[0];
}

/// `right` is a view of the layer's input number `right_input`. The result is stored in `order`, and is the
/// product once it is transposed by `axes`.
View lower_product(Lowering& lowering, View left, const View& right, int right_input, const Order& order,
                   const Order& axes) {
  const kernels::Kernels& kernels = lowering.product_kernels();
  const int rank = order.rank();
  left = lowering.contiguous(left, left.rank() - 1);
  const int64_t depth = right.shape[right.rank() - 2];
  const int64_t channels = right.shape[right.rank() - 1];
  const bool one_matrix = right.shape.count() == depth * channels;

  const kernels::PanelLayout layout = kernels::lay_out_panels(kernels, 1, 1, depth, channels);
  const Format format = lowering.weight_format();
  const ValueId right_value = lowering.input(right_input);
  View packed;
  const void* constant_weights = nullptr;
  if (const Tensor* matrix = one_matrix ? lowering.constant(right_value) : nullptr) {
    const auto weights = lowering.packed(
        right_value, 1 - right_input,
        [&] {
          PackedWeights result({}, layout.floats, format);
          pack_matrix(kernels, layout.panels, result.data(), format,
                      {matrix->as<float>(), right.strides[right.rank() - 2], right.strides[right.rank() - 1]},
                      depth);
          return result;
        },
        format);
    constant_weights = weights->data();
    packed = lowering.constant_view({type_of(format), {1, layout.floats}, weights->data(), weights});
  } else {
    packed = pack_at_run_time(lowering, right, layout);
  }

  const FusedEpilogue fused(lowering, static_cast<int>(axes[rank - 1]), nullptr);
  const View result = lowering.result(order);
  const View output = result.transposed(axes);
  const int64_t rows = output.shape[rank - 2];
  const bool adds(fused.addend());
  std::vector<View> views{output, left.broadcast_to(with_last(output.shape, rows, depth))};
  if (adds) views.push_back(fused.addend().transposed(axes));
  views.push_back(packed.broadcast_to(with_last(output.shape, rows, layout.floats)));

  Step step = nest_step("matmul", views, {.channel_axis = rank - 1, .batch_axes = one_matrix ? 0 : rank - 2});
  step.ports.back().row_stride = 0;  // Even if there is just one row, it is not a row of the product.
  require_pixels(step, 48);
  step.parts = std::ssize(layout.panels);
  step.weights = constant_weights;
  step.weight_bytes = layout.floats * bytes_of(format);
  step.cycles = static_cast<double>(output.shape.part(0, rank - 1).count()) *
                lowering.sweep_cycles(layout.floats / 2 + 2 * channels);
  const auto panels = std::make_shared<std::vector<kernels::Panel>>(layout.panels);
  const FusedEpilogue::Built built = fused.build();
  kernels::Conv conv{.y = {step.rows(), step.rows()},
                     .x = {step.ports[0].width, step.ports[0].width},
                     .depth = depth,
                     .panels = panels->data(),
                     .epilogue = built.epilogue,
                     .weight_format = format,
                     .blocks = {depth, half_block(lowering.layer())}};
  conv.widens_panels = pays_to_widen_panels(lowering, conv);
  set_access(step, lowering, Access::kFloats);
  step.scratch_bytes = conv.scratch_bytes();
  step.run = [conv, panels, built, adds, kernel = kernels.igemm](const Work& work) {
    kernel(conv, work.images[adds ? 3 : 2].row(0), conv_images(work, adds), work.rows, work.parts,
           reinterpret_cast<kernels::Indirection*>(work.scratch));
  };
  lowering.add(std::move(step));
  return result;
}

}  // namespace

View lower(Lowering& lowering, const op::MatMul& /*product*/) {
  if (computes_in_integers(lowering.layer().precision)) return lower_int8_matmul(lowering);
  if (lowering.results()[0].type != DataType::kFloat32) return lower_integer_matmul(lowering);
  const int rank = lowering.results()[0].shape.rank();
  const View left = lowering.view(lowering.input(0));
  const View right = lowering.view(lowering.input(1));

  // The kernel reads the left matrix in place, along its rows, and packs the right one. The transposed
  // product has the same dot products, so take whichever moves less.
  const auto moved = [&](ValueId in_place, bool fits, ValueId packed) {
    const auto count = [&](ValueId value) {
      return lowering.constant(value) ? 0 : lowering.fact(value).shape.count();
    };
    return (fits ? 0 : count(in_place)) + count(packed);
  };
  const bool flip = moved(lowering.input(1), right.is_contiguous(right.rank() - 2), lowering.input(0)) * 2 <
                        moved(lowering.input(0), left.is_contiguous(left.rank() - 1), lowering.input(1)) &&
                    left.shape[left.rank() - 2] >= lowering.product_kernels().lanes / 2;
  if (flip)
    return lower_product(lowering, flipped(right), flipped(left), 0, swapped_last(rank), swapped_last(rank));
  return lower_product(lowering, left, right, 1, row_major(rank), row_major(rank));
}

View lower_conv_as_product(Lowering& lowering) {
  const View weights = lowering.row_major_view(lowering.view(lowering.input(1)));
  // Each row of the image is a matrix of its own.
  const Order by_rows{0, 2, 1, 3};
  return lower_product(lowering, weights.transposed({2, 3, 0, 1}),
                       lowering.view(lowering.input(0)).transposed(by_rows), 0, row_major(4), by_rows);
}

}  // namespace samebit::cpu
