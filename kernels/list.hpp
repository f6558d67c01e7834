// The list of kernels. Each line makes a field of `Kernels`, and isa/table.hpp fills it for every instruction
// set. The tests and `./dev bench kernels` then need a trial of the same name in tests/trials/listed.cpp.
//
// SAMEBIT_KERNEL(name, condition, parameters) stands for the function template `name<S>`, where S is a set of
// lane operations (simd/scalar.hpp). It is compiled for the sets that meet the condition. Where a set of fp16
// operations does not, the float32 kernel serves. `is_built` leaves it out of a build for models that do not
// need it (parts.hpp).
//
// A convolution runs on the first SAMEBIT_CONV_KERNEL that is compiled for its arithmetic and that suits it.
// runtime/cpu/lower/conv.cpp asks `suits_NAME`, and then calls `lower_NAME` to pack the weights.
//
// A SAMEBIT_INT8_KERNEL has several forms (int8.hpp), and runtime/cpu/isa.cpp puts the best in the table.
//
// Define some of the macros, and then include this file. It undefines them.

#ifndef SAMEBIT_KERNEL
#define SAMEBIT_KERNEL(name, condition, parameters)
#endif
#ifndef SAMEBIT_INT8_KERNEL
#define SAMEBIT_INT8_KERNEL SAMEBIT_KERNEL
#endif
#ifndef SAMEBIT_CONV_KERNEL
#define SAMEBIT_CONV_KERNEL SAMEBIT_KERNEL
#endif

SAMEBIT_CONV_KERNEL(winograd, is_built("winograd") && !HalfMath<S>,
                    (const Conv&, const Winograd&, const float* weights, const ConvImages&, Range rows,
                     Range panels, float* scratch))
SAMEBIT_CONV_KERNEL(depthwise, is_built("depthwise"), (const Depthwise&, const ConvImages&, Range rows))
SAMEBIT_CONV_KERNEL(thin_conv, is_built("thin_conv") && !HalfMath<S> && S::kLanes > 1,
                    (const Conv&, const ThinConv&, const float* weights, const ConvImages&, Range rows,
                     float* scratch))
/// It calls `igemm` for the rows that have too few zeros.
SAMEBIT_CONV_KERNEL(sparse_gemm, FindsZeros<S>,
                    (const Conv&, const SparseGemm&, const float* dense_weights, const ConvImages&,
                     Range rows, std::byte* scratch))
/// It suits every convolution, and does matrix products too.
SAMEBIT_CONV_KERNEL(igemm, true,
                    (const Conv&, const void* weights, const ConvImages&, Range rows, Range panels,
                     Indirection* scratch))

SAMEBIT_INT8_KERNEL(int8_gemm, true,
                    (const Int8Conv&, const ConvImages&, Range rows, Range panels, std::byte* scratch))
SAMEBIT_INT8_KERNEL(int8_winograd, true,
                    (const Int8Winograd&, const ConvImages&, Range rows, Range panels, float* scratch))
SAMEBIT_KERNEL(rescale, kHasBytes && !HalfMath<S>,
               (const Rescale&, const Line& output, const Line& input, int64_t pixels, int64_t channels))
/// Each byte of the output is the entry of the table that the input's byte names.
SAMEBIT_KERNEL(look_up, kHasBytes && !HalfMath<S>,
               (const uint8_t table[256], const Line& output, const Line& input, int64_t pixels,
                int64_t channels))
/// It takes from 8 to 256 channels.
SAMEBIT_KERNEL(argmax_bytes, kHasBytes && !HalfMath<S>,
               (int64_t output[], const Line& input, int64_t pixels, int64_t channels))
/// It takes only maxima.
SAMEBIT_KERNEL(pool_bytes, kHasBytes && !HalfMath<S>,
               (const Pool&, const Image& output, const Image& input, Range rows))

/// From a panel's [tap][floats] to its [position][floats].
SAMEBIT_KERNEL(winograd_weights, is_built("winograd") && !HalfMath<S>,
               (float* transformed, const float* panel, int64_t floats))
SAMEBIT_KERNEL(pool, is_built("Pool") && !kIsEmulated<S>,
               (const Pool&, const Image& output, const Image& input, Range rows))
SAMEBIT_KERNEL(resize, is_built("Resize") && !HalfMath<S>,
               (const Resize&, const Image& output, const Image& input, Range rows, float* scratch))

/// Channel strides are 1, or 0 in an input. The output may be one of the inputs.
SAMEBIT_KERNEL(elementwise, !kIsEmulated<S>,
               (const Program&, const Line& output, const Line* inputs, int64_t pixels, int64_t channels,
                float* scratch))
/// `count` is a multiple of TypedOperation::kUnit, and the output is none of the inputs.
SAMEBIT_KERNEL(typed_operation, is_built("typed") && !HalfMath<S>,
               (const TypedOperation&, void* output, const void* const inputs[3], int64_t count))
/// One row of a product of dense int32 or int64 matrices.
SAMEBIT_KERNEL(integer_gemm, is_built("MatMul") && !HalfMath<S>,
               (Lane, void* output, const void* row, const void* matrix, int64_t depth, int64_t columns))
/// Channels are contiguous, and the output's pixels are `stride` apart.
SAMEBIT_KERNEL(mix, !HalfMath<S>,
               (const Mix&, float* output, int64_t stride, const float* input, int64_t pixels,
                int64_t channels))
/// Moves any four-byte elements, between any strides.
SAMEBIT_KERNEL(copy, !HalfMath<S>, (Pixels output, Pixels input, int64_t pixels, int64_t channels))
/// Copies between any strides and formats, but bytes only to and from 32 bits or their own format. The output
/// may be the input, unless they are bytes.
SAMEBIT_KERNEL(convert, !HalfMath<S>,
               (const Line& output, const Line& input, int64_t pixels, int64_t channels))
/// Output channel c is input channel index[c]. Channels are contiguous, and as wide as the lanes.
SAMEBIT_KERNEL(gather_channels, is_built("Gather") && !kIsEmulated<S>,
               (const Line& output, const Line& input, int64_t pixels, int64_t channels,
                const int32_t* index))
SAMEBIT_KERNEL(canonicalize_nans, !HalfMath<S>, (float* data, int64_t count))

/// One result per pixel, divided by `divisor` unless that is 1.
SAMEBIT_KERNEL(reduce, is_built("Reduce") && !HalfMath<S>,
               (Combine, Pixels output, const Line& input, int64_t pixels, int64_t channels, float divisor,
                float* scratch))
SAMEBIT_KERNEL(softmax, is_built("Softmax") && !HalfMath<S>,
               (bool log, Pixels output, Pixels input, int64_t pixels, int64_t channels, float* scratch))
/// The first of the largest; one index per pixel, contiguous. There are fewer than 2^24 channels.
SAMEBIT_KERNEL(argmax, is_built("ArgMax") && !HalfMath<S>,
               (int64_t output[], Pixels input, int64_t pixels, int64_t channels, float* scratch))

#undef SAMEBIT_INT8_KERNEL
#undef SAMEBIT_CONV_KERNEL
#undef SAMEBIT_KERNEL
