#include "runtime/vision/checks.hpp"

#include <algorithm>

#include "runtime/base/limits.hpp"
#include "runtime/cpu/isa.hpp"

namespace samebit::frames {

void refuse(const char* message, std::initializer_list<Part> parts) {
  std::string whole;
  std::string_view rest = message;
  for (const Part& part : parts) {
    const size_t gap = rest.find("{}");
    whole += rest.substr(0, gap);
    rest.remove_prefix(gap + 2);
    if (part.kind == Part::Kind::kText) whole += static_cast<const char*>(part.pointer);
    if (part.kind == Part::Kind::kInteger) whole += text(part.number);
    if (part.kind == Part::Kind::kExtents) whole += text(*static_cast<const Shape*>(part.pointer));
  }
  fail(ErrorCode::kInvalidArgument, whole += rest);
}

void check_choice(const char* what, int choice, int last) {
  expect(choice >= 0 && choice <= last, "there is no {} with the number {}", what, choice);
}

void check_size(const char* what, int64_t width, int64_t height) {
  expect(width > 0 && height > 0, "{} is {}x{}, and must have pixels", what, width, height);
  // A command whose user has raised the limit on images must be able to fit them too.
  const int64_t most = std::max(kMaxPixels, static_cast<int64_t>(current_limit(Limit::kImagePixels)));
  expect(width <= kMaxExtent && height <= kMaxExtent && width * height <= most,
         "{} is {}x{}, above the limit of {} a side and {} pixels", what, width, height, kMaxExtent, most);
}

void check_mapping(const Mapping& mapping) {
  check_size("the mapping's frame", mapping.frame_width, mapping.frame_height);
  check_size("the mapping's input", mapping.input_width, mapping.input_height);
  check_size("the mapping's region", mapping.region.width, mapping.region.height);
  expect(mapping.placed.width > 0 && mapping.placed.height > 0, "the mapping places its region on no pixels");
}

const kernels::FrameKernels& frame_kernels(Isa isa) {
  check_choice("instruction set", isa, Isa::kWasm);
  switch (choose_isa(isa)) {
#if defined(__x86_64__)
    case Isa::kAvx2: return kernels::kAvx2FrameKernels;
    case Isa::kAvx512: return kernels::kAvx512FrameKernels;
#elif defined(__aarch64__)
    case Isa::kNeon: return kernels::kNeonFrameKernels;
#endif
    default: return kernels::kScalarFrameKernels;
  }
}

}  // namespace samebit::frames
