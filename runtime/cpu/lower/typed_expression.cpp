// Expressions that read, write or pass through other types than float32. Each instruction runs over a block
// that stays in L1: on a kernel if one has its types, and otherwise on its reference.

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/cpu/lowering.hpp"
#include "runtime/primitives/arithmetic.hpp"

namespace samebit::cpu {
namespace {

using kernels::Lane;
using kernels::TypedOperation;

constexpr int64_t kTypedBlock = kernels::Program::kBlock;
constexpr int64_t kTypedBlockBytes = kTypedBlock * sizeof(Word);

std::optional<Lane> lane_of(DataType type) {
  switch (type) {
    case DataType::kBool: return Lane::kBool;
    case DataType::kUint8: return Lane::kUint8;
    case DataType::kInt32: return Lane::kInt32;
    case DataType::kInt64: return Lane::kInt64;
    case DataType::kFloat32: return Lane::kFloat;
    default: return std::nullopt;
  }
}

/// What `convert` calls it.
std::optional<Format> format_of(DataType type) {
  switch (type) {
    case DataType::kFloat16: return Format::kHalf;
    case DataType::kInt8: return Format::kInt8;
    default: return std::nullopt;
  }
}

struct TypedInstruction : Instruction {
  enum class Way : uint8_t { kLeaf, kTyped, kFloat, kConvert, kReference };
  Way way = Way::kLeaf;
  DataType source = type;  ///< The type that it works on.
  TypedOperation operation = {};

  TypedInstruction(const Instruction& instruction, const Expression& expression) : Instruction(instruction) {
    if (arity(opcode) == 0) return;
    source = expression[opcode == Opcode::kSelect ? b : a].type;
    const std::optional<Lane> from = lane_of(source), to = lane_of(type);
    if (from && to) operation = {opcode, *from, *to};
    const bool widens = format_of(source) && type == DataType::kFloat32;
    const bool narrows = source == DataType::kFloat32 && type == DataType::kFloat16;
    way = from && to && operation.has_kernel()                                            ? Way::kTyped
          : opcode == Opcode::kCast && (widens || narrows)                                ? Way::kConvert
          : source == DataType::kFloat32 && type == source && kernels::has_kernel(opcode) ? Way::kFloat
                                                                                          : Way::kReference;
  }
};

/// The scratch has a block for each instruction, and then those that one of them may need.
class TypedProgram {
 public:
  TypedProgram(const Expression& expression, const kernels::Kernels& kernels, const Port& output)
      : kernels_(kernels), ports_(2), width_(output.width), channels_(output.channels) {
    for (const Instruction& instruction : expression) {
      instructions_.emplace_back(instruction, expression);
      if (instruction.opcode == Opcode::kInput) ports_ = std::max(ports_, instruction.a + 2);
    }
  }

  size_t scratch_bytes() const { return (instructions_.size() + kSpareBlocks) * kTypedBlockBytes; }
  bool needs_reference() const {
    return std::ranges::count(instructions_, TypedInstruction::Way::kReference, &TypedInstruction::way) > 0;
  }

  void operator()(const Work& work) const {
    const int64_t block_channels = std::min(channels_, kTypedBlock),
                  block_pixels = kTypedBlock / block_channels;
    for_each_line(work, ports_, width_, [&](int64_t y, int64_t pixels) {
      for (int64_t p = 0; p < pixels; p += block_pixels) {
        for (int64_t c = 0; c < channels_; c += block_channels) {
          run_block(work,
                    {y, p, c, std::min(block_pixels, pixels - p), std::min(block_channels, channels_ - c)});
        }
      }
    });
  }

 private:
  static constexpr int kSpareBlocks = 4;

  struct Block {
    int64_t y, pixel, channel, height, width;

    kernels::Line in(const Image& image, DataType type) const {
      kernels::Line line = line_of(image, type, y);
      line.data =
          static_cast<std::byte*>(line.data) +
          (pixel * line.pixel_stride + channel * line.channel_stride) * static_cast<int64_t>(size_of(type));
      return line;
    }
    /// Whether kernels can work on the line where it is.
    bool is_like(const kernels::Line& line) const {
      return height * width % TypedOperation::kUnit == 0 && line.channel_stride == 1 &&
             (height == 1 || line.pixel_stride == width);
    }
  };

  void run_block(const Work& work, const Block& block) const {
    const int64_t count = round_up(block.height * block.width, TypedOperation::kUnit);
    const bool is_first = block.y == work.rows.begin && block.pixel == 0 && block.channel == 0;
    std::byte* spare = work.scratch + instructions_.size() * kTypedBlockBytes;
    const kernels::Line output = block.in(work.images[0], instructions_.back().type);
    std::array<void*, kMaxInstructions> results;
    for (size_t i = 0; i < instructions_.size(); ++i) {
      const TypedInstruction& step = instructions_[i];
      const bool writes_output =
          i + 1 == instructions_.size() && arity(step.opcode) > 0 && block.is_like(output);
      results[i] = writes_output ? output.data : work.scratch + i * kTypedBlockBytes;
      if (step.opcode == Opcode::kInput) {
        results[i] =
            load(block, block.in(work.images[step.a + 1], step.type), step.type, results[i], spare, is_first);
      } else if (step.opcode == Opcode::kConstant) {
        const int64_t most =
            round_up(std::min(work.rows.size() * width_ * channels_, kTypedBlock), TypedOperation::kUnit);
        uint64_t bits = step.bits;
        if (is_first) copy_elements(kernels_, step.type, {results[i], most, 1}, {&bits, 0, 0}, 1, most);
      } else {
        const int used = arity(step.opcode);
        void* const inputs[] = {results[step.a], results[used > 1 ? step.b : step.a],
                                results[used > 2 ? step.c : step.a]};
        compute(step, results[i], inputs, count, spare);
      }
    }
    if (void* last = results[instructions_.size() - 1]; last != output.data)
      copy_elements(kernels_, instructions_.back().type, output, {last, block.width, 1}, block.height,
                    block.width);
  }

  /// Returns where the elements are dense, with each bool 0 or 1.
  void* load(const Block& block, const kernels::Line& from, DataType type, void* own, void* spare,
             bool is_first) const {
    const void* dense = from.data;
    if (!block.is_like(from)) {
      // Where all pixels are the same, the first block's copy serves the whole line.
      const bool is_kept = !is_first && block.pixel > 0 && from.pixel_stride == 0 && block.width == channels_;
      if (is_kept) return own;
      dense = type == DataType::kBool ? spare : own;
      copy_elements(kernels_, type, {const_cast<void*>(dense), block.width, 1}, from, block.height,
                    block.width);
    }
    if (type != DataType::kBool) return const_cast<void*>(dense);
    const void* const inputs[] = {dense, dense, dense};
    kernels_.typed_operation({Opcode::kCast, Lane::kUint8, Lane::kBool}, own, inputs,
                             round_up(block.height * block.width, TypedOperation::kUnit));
    return own;
  }

  void compute(const TypedInstruction& step, void* output, void* const inputs[3], int64_t count,
               std::byte* spare) const {
    using enum TypedInstruction::Way;
    if (step.way == kTyped) return kernels_.typed_operation(step.operation, output, inputs, count);
    if (step.way == kConvert) {
      return kernels_.convert({output, count, 1, format_of(step.type).value_or(Format::kFloat)},
                              {inputs[0], count, 1, format_of(step.source).value_or(Format::kFloat)}, 1,
                              count);
    }
    if (step.way == kFloat) {
      const kernels::Operation operations[] = {
          {Opcode::kInput, 0}, {Opcode::kInput, 1}, {Opcode::kInput, 2}, {step.opcode, 0, 1, 2}};
      const kernels::Line lines[] = {{inputs[0], count, 1}, {inputs[1], count, 1}, {inputs[2], count, 1}};
      return kernels_.elementwise({operations, 4}, {output, count, 1}, lines, 1, count,
                                  reinterpret_cast<float*>(spare));
    }

    const auto words = [&](int index) { return reinterpret_cast<Word*>(spare) + index * kTypedBlock; };
    const auto length = static_cast<int>(count);
    const int used = arity(step.opcode);
    for (int i = 0; i < used; ++i) {
      const bool is_condition = i == 0 && step.opcode == Opcode::kSelect;
      load_words({is_condition ? DataType::kBool : step.source, {}, inputs[i]}, 0, 1, length, words(i));
    }
    if (step.opcode == Opcode::kCast) {
      for (int i = 0; i < length; ++i) words(3)[i] = cast(words(0)[i], step.source, step.type);
    } else {
      apply(step.opcode, step.source, words(0), words(used > 1 ? 1 : 0), words(used - 1), length, words(3));
    }
    store_words({step.type, {}, output}, 0, length, words(3));
  }

  const kernels::Kernels& kernels_;
  std::vector<TypedInstruction> instructions_;
  int ports_;
  int64_t width_, channels_;
};

}  // namespace

View lower_typed_expression(Lowering& lowering, const View& result) {
  const Fact& fact = lowering.fact(lowering.layer().outputs[0]);
  std::vector<View> views(1, result.broadcast_to(fact.shape));
  for (const ValueId operand : lowering.layer().operands)
    views.push_back(lowering.view(operand).broadcast_to(fact.shape));
  // A tensor that is rounded would need a copy in between, so that is left to whoever wants it rounded.
  const Order order = leading_order(views);
  const View output = fact.type == DataType::kFloat32 ? lowering.temporary(fact.type, fact.shape, order)
                                                      : lowering.place(lowering.layer().outputs[0], order);
  views.insert(views.begin(), output);

  Step step = nest_step("typed", views);
  for (size_t i = 0; i < views.size(); ++i)
    step.ports[i].access = views[i].type == DataType::kFloat32 ? Access::kFloats : Access::kAny;
  const TypedProgram program(lowering.pending(), lowering.kernels(), step.ports[0]);
  if (program.needs_reference()) step.kernel = "reference";
  step.cycles =
      lowering.sweep_cycles(fact.shape.count()) * 2 * static_cast<double>(lowering.pending().size());
  step.scratch_bytes = program.scratch_bytes();
  step.run = program;
  lowering.add(std::move(step));
  return output;
}

}  // namespace samebit::cpu
