// The weights of an int8 product, for a device with dot products of bytes. shaders/product.comp has the
// formula.

#include "gpu/lower/product.hpp"
#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::gpu {

View packed_byte_weights(Lowering& lowering, int64_t variant, const Arrange& arrange) {
  const Fact& given = lowering.input_fact(Int8Inputs::kWeights);
  const View source = arrange({0, DataType::kFloat32, given.shape, given.shape.strides()});
  const int rank = source.rank();
  const int64_t depth = source.shape[rank - 2], filters = source.shape[rank - 1];
  const int64_t matrices = source.shape.count() / (depth * filters);
  const int64_t in_group = matrices / WeightLayout(lowering.layer().primitive, given.shape).groups;
  const int64_t rows = 2 + divide_up(depth, kQuad), columns = round_up(filters, kQuad);
  Shape shape = source.shape;
  shape[rank - 2] = rows;
  shape[rank - 1] = columns;

  return lowering.weights(
      Int8Inputs::kWeights, variant, shape, StorageType::kFloat32, [&](const Tensor& centered) {
        const auto unsigned_zero = [&](size_t tensor, const Tensor& zero_points, int64_t channel) {
          return zero_point_of(zero_points, channel) +
                 (lowering.input_fact(tensor).type == DataType::kInt8 ? 128 : 0);
        };
        const Tensor data_zero = lowering.optional_constant(Int8Inputs::kDataZero);
        const Tensor weight_zero = lowering.optional_constant(Int8Inputs::kWeightZero);
        Tensor dense = Tensor::zeros(DataType::kFloat32, source.shape);
        copy_strided(centered, source.offset, source.strides, dense);

        Tensor packed = Tensor::zeros(DataType::kFloat32, shape);  // Only its bits matter.
        for (int64_t matrix = 0; matrix < matrices; ++matrix) {
          const int64_t group = matrix / in_group;
          for (int64_t filter = 0; filter < filters; ++filter) {
            uint32_t* column = packed.as<uint32_t>() + matrix * rows * columns + filter;
            const int zero = unsigned_zero(Int8Inputs::kWeights, weight_zero, group * filters + filter);
            column[columns] = zero;
            for (int64_t k = 0; k < round_up(depth, kQuad); ++k) {
              // Beyond the depth, a weight is its zero point, so that any input adds nothing.
              const int weight =
                  k < depth ? static_cast<int>(dense.as<float>()[(matrix * depth + k) * filters + filter])
                            : 0;
              column[(2 + k / kQuad) * columns] |= static_cast<uint32_t>(weight + zero) << (k % kQuad * 8);
              if (k < depth)
                column[0] += weight * unsigned_zero(Int8Inputs::kData, data_zero, group * depth + k);
            }
          }
        }
        return packed;
      });
}

}  // namespace samebit::gpu
