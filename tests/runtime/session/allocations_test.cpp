// What a session asks of the heap. Operator new calls malloc, so counting that counts both.

#include <dlfcn.h>
#include <malloc.h>
#if __has_include(<mm_malloc.h>)
#include <mm_malloc.h>  // It declares posix_memalign in a way that Clang accepts only before the definition.
#endif

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "samebit/decoder.hpp"
#include "tests/runtime/session/golden_tasks.hpp"
#include "tests/runtime/session/sample_network.hpp"

namespace {

std::atomic<int64_t> allocations;
std::atomic<bool> is_on_gpu;
thread_local bool runs_session = false;

/// What a driver allocates as it executes is not samebit's to avoid. A session on a GPU is given one thread,
/// so any other is the driver's, such as the one that writes its shader cache.
[[maybe_unused]] bool is_drivers(const void* caller) {
  Dl_info library{};
  return is_on_gpu &&
         (!runs_session || (dladdr(caller, &library) != 0 && std::strstr(library.dli_fname, "libvulkan")));
}

}  // namespace

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SAMEBIT_SANITIZER_HEAP
#endif
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*, readability-*): the names are the C library's.
#if defined(SAMEBIT_SANITIZER_HEAP) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
extern "C" size_t __sanitizer_get_current_allocated_bytes();
extern "C" [[gnu::visibility("default")]] void __sanitizer_malloc_hook(const volatile void*, size_t) {
  ++allocations;
}
static size_t heap_bytes() { return __sanitizer_get_current_allocated_bytes(); }
#else
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

#define SAMEBIT_COUNT(signature, call)                              \
  [[gnu::visibility("default")]] signature noexcept {               \
    allocations += is_drivers(__builtin_return_address(0)) ? 0 : 1; \
    return call;                                                    \
  }
SAMEBIT_COUNT(void* malloc(size_t bytes), __libc_malloc(bytes))
SAMEBIT_COUNT(void* calloc(size_t count, size_t bytes), __libc_calloc(count, bytes))
SAMEBIT_COUNT(void* realloc(void* old, size_t bytes), __libc_realloc(old, bytes))
SAMEBIT_COUNT(void* memalign(size_t alignment, size_t bytes), __libc_memalign(alignment, bytes))
SAMEBIT_COUNT(void* aligned_alloc(size_t alignment, size_t bytes), __libc_memalign(alignment, bytes))
SAMEBIT_COUNT(int posix_memalign(void** result, size_t alignment, size_t bytes),
              (*result = __libc_memalign(alignment, bytes)) ? 0 : ENOMEM)
}
static size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }
#endif
// NOLINTEND(bugprone-reserved-identifier, cert-dcl*, readability-*)

namespace samebit::test {
namespace {

int64_t allocations_in_run(Session& session, std::span<const TensorView> inputs) {
  runs_session = true;
  const int64_t before = allocations;
  const bool succeeded(session.run(inputs));
  const int64_t count = allocations - before;
  REQUIRE(succeeded);
  return count;
}

/// Layers that have no kernel, some of which need working memory.
void add_references(Trial& trial, ValueId x) {
  const ValueId values = trial.layer(op::CumSum{}, {x, trial.list({1})});
  op::Resize cubic;
  cubic.interpolation = op::Interpolation::Cubic;
  cubic.axes = {2, 3};
  const ValueId small = trial.layer(cubic, {values, kAbsent, kAbsent, trial.list({5, 7})});
  trial.output(trial.layer(op::GridSample{}, {small, trial.input({1, 4, 4, 2})}));
  trial.output(trial.layer(op::Reduce{{}, op::ReduceKind::Product, {1}}, {small}));
  trial.output(trial.layer(op::Conv{{}, {1, 1}, {1, 1}, {0, 0, 0, 0}}, {small, trial.input({2, 3, 3, 3})}));
  trial.output(trial.layer(op::Pad{{}, op::PadMode::Reflect}, {small, trial.list({0, 0, 1, 1, 0, 0, 1, 1})}));
  trial.output(binary(trial, Opcode::kPow, small, small));
  const ValueId best = trial.layer(op::ArgMax{{}, 1, true, true}, {small});
  trial.output(trial.layer(op::Gather{{}, op::Indexing::Elements, 1}, {small, best}));
  trial.output(trial.layer(op::TopK{{}, 3}, {small, trial.list({3})}));
}

TEST_CASE("a prediction at a steady size allocates nothing, whoever comes and goes") {
  GoldenVideo video;
  for (const GoldenTask& golden : kGoldenTasks) {
    INFO(std::string(golden.model));
    Predictor predictor = golden.predictor({1});
    for (int number = 0; number < GoldenVideo::kFrames; ++number) {
      const int64_t before = allocations;
      const bool succeeded(predictor.predict(video.frame(number)));
      const int64_t count = allocations - before;
      REQUIRE(succeeded);
      // A state gets its real size on the second frame, and a second buffer.
      if (number > (std::string_view(golden.model) == "recurrent" ? 1 : 0)) CHECK(count == 0);
    }
  }
}

TEST_CASE("a run at a planned shape allocates nothing") {
  Trial trial = sample_network();
  add_references(trial, trial.graph.inputs[0].value);
  const Model model = Internals::make_model(trial.graph);
  std::vector<Tensor> smaller = trial.inputs;
  smaller[0] = trial.random.tensor({1, 3, 33, 21}, Numbers::kPlain);
  const std::vector<TensorView> shapes[] = {views_of(smaller), views_of(trial.inputs)};
  for (const Runner& runner : runners()) {
    INFO(runner.name);
    Session session = session_of(model, runner.options);
    for (const auto& inputs : shapes) CHECK(allocations_in_run(session, inputs) > 0);
    is_on_gpu = runner.options.device != "cpu";
    for (int round = 0; round < 2; ++round) {
      for (const auto& inputs : shapes) CHECK(allocations_in_run(session, inputs) == 0);
    }
  }
}

TEST_CASE("frames of a steady size allocate nothing, going in or coming out") {
  const std::vector<uint8_t> pixels(size_t{90} * 60 * 3 / 2, 100);
  const Frame frame{PixelFormat::kNv12, 90, 60, pixels};
  for (const DataType type : {DataType::kFloat32, DataType::kFloat16}) {
    const TensorInfo input{"x", type, Ints{1, 3, 32, 32}, ImageFormat{{0}, {255}}};
    Preprocessor preprocessor = unwrap(Preprocessor::create(input, {Fit::kLetterbox, Filter::kAntialias}));
    Decoder decoder = unwrap(Decoder::create());
    for (int round = 0; round < 3; ++round) {
      const int64_t before = allocations;
      const auto [tensor, mapping] = unwrap(preprocessor.prepare(frame));
      const bool decoded = decoder.labels(mapping, {tensor}) && decoder.mask(mapping, {tensor}, 0) &&
                           decoder.values(mapping, {tensor}, 0) && decoder.heatmaps(mapping, {tensor}) &&
                           decoder.offsets(mapping, {tensor}, {tensor, 1}) &&
                           decoder.simcc(mapping, {tensor, tensor}) &&
                           decoder.coordinates(mapping, {tensor, 2});
      const int64_t count = allocations - before;
      CHECK(decoded);
      CHECK((count > 0) == (round == 0));
    }
  }
}

TEST_CASE("memory stays flat over 100,000 runs at changing shapes") {
  Trial trial(0);
  const ValueId x =
      trial.input(Tensor::zeros(DataType::kFloat32, {1, 2, 40, 40}), Shape{1, 2, kDynamic, kDynamic});
  trial.output(conv(trial, conv(trial, x, 4, Sliding::square(1)), 1, Sliding::square(1)));
  Session session = session_of(Internals::make_model(trial.graph), {1});
  const auto heap_after = [&](int runs) {
    for (int i = 0; i < runs; ++i) {
      // Mostly among a few more shapes than plans are kept for, so that plans are both found and replaced.
      const bool is_rare = trial.random.one_in(50);
      const Shape shape{1, 2, trial.random.between(1, is_rare ? 40 : 17),
                        is_rare ? trial.random.between(1, 40) : 1};
      const TensorView input{DataType::kFloat32, shape, trial.inputs[0].data};
      unwrap(session.run({&input, 1}));
    }
    return heap_bytes();
  };
  run(session, trial.inputs);
  const size_t settled = heap_after(200);
  // A plan takes some kilobytes, and some 10,000 are made. One byte kept by each run would show too.
  CHECK(heap_after(100'000) < settled + (size_t{64} << 10));
}

}  // namespace
}  // namespace samebit::test
