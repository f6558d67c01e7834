#include <doctest/doctest.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "converter/writer/writer.hpp"
#include "samebit/digest.hpp"
#include "samebit/samebit.h"
#include "samebit/session.hpp"

namespace {

/// While `allowed` is not negative, it counts down to an allocation that fails, as do all later ones if
/// `lasts`.
struct Shortage {
  int64_t allowed = -1;
  bool lasts = false;
  bool struck = false;
};
thread_local Shortage shortage;

void* allocate(size_t bytes, size_t alignment) {
  if (shortage.allowed == 0) {
    shortage.struck = true;
    if (!shortage.lasts) shortage.allowed = -1;
    throw std::bad_alloc();
  }
  if (shortage.allowed > 0) --shortage.allowed;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

// Visible, so that the C++ library's own allocations come here too.
#pragma GCC visibility push(default)
void* operator new(size_t bytes) { return allocate(bytes, alignof(std::max_align_t)); }
void* operator new(size_t bytes, std::align_val_t to) { return allocate(bytes, static_cast<size_t>(to)); }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }
#pragma GCC visibility pop

namespace samebit {
namespace {

using ModelHandle = std::unique_ptr<samebit_model, decltype(&samebit_model_free)>;
using SessionHandle = std::unique_ptr<samebit_session, decltype(&samebit_session_free)>;

/// "doubled" is twice "picture", and "picked" its channels at "indices", which may have any rank.
const std::vector<std::byte>& sample_file() {
  static const std::vector<std::byte> file = [] {
    Graph graph;
    const ValueId picture = graph.add_value({"picture"});
    const ValueId indices = graph.add_value({"indices"});
    const ValueId doubled = graph.add_value({"doubled"});
    const ValueId picked = graph.add_value({"picked"});
    op::Gather gather;
    gather.axis = 1;
    graph.layers = {
        {op::Elementwise{}, {picture}, {doubled}, {{.a = 0}, {.opcode = Opcode::kAdd, .a = 0, .b = 0}}},
        {gather, {doubled, indices}, {picked}}};
    graph.inputs = {{"picture", picture, DataType::kFloat32, Shape{1, 3, 1, kDynamic},
                     ImageFormat{{1, 2, 3}, {4, 5, 6}, true, false}},
                    {"indices", indices, DataType::kInt64}};
    graph.outputs = {{"doubled", doubled}, {"picked", picked}};
    return write_graph(graph);
  }();
  return file;
}

constexpr int64_t kShape[] = {1, 3, 1, 2};
constexpr float kPixels[] = {1, 2, 3, 4, 5, 6};
constexpr int64_t kLast = 2;
constexpr std::array<samebit_tensor, 2> kInputs = {
    {{SAMEBIT_FLOAT32, 4, kShape, kPixels}, {SAMEBIT_INT64, 0, nullptr, &kLast}}};

void succeeds(samebit_error* error) {
  const std::string message = samebit_error_message(error);
  samebit_error_free(error);
  REQUIRE_MESSAGE(!error, message);
}

void fails(samebit_error* error, samebit_code code, const char* cause) {
  const std::string message = samebit_error_message(error);
  CHECK_MESSAGE(samebit_error_code(error) == code, message);
  CHECK_MESSAGE(message.find(cause) != std::string::npos, message);
  samebit_error_free(error);
}

void refuses(samebit_error* error, const char* cause) { fails(error, SAMEBIT_ERROR_INVALID_ARGUMENT, cause); }

ModelHandle load(const samebit_model_options* options = nullptr) {
  samebit_model* model = nullptr;
  succeeds(samebit_model_from_buffer(sample_file().data(), sample_file().size(), options, &model));
  return {model, samebit_model_free};
}

/// The model is freed at once, so every test also shows that a session does not need its handle.
SessionHandle start(const samebit_session_options* options = nullptr) {
  samebit_session* session = nullptr;
  succeeds(samebit_session_create(load().get(), options, &session));
  return {session, samebit_session_free};
}

samebit_session_options options_of(const SessionHandle& session) {
  samebit_session_options options{sizeof(options)};
  succeeds(samebit_session_get_options(session.get(), &options));
  return options;
}

template <class T>
std::vector<T> list_of(const void* data, size_t count) {
  return {static_cast<const T*>(data), static_cast<const T*>(data) + count};
}

const samebit_tensor* check_run(samebit_session* session) {
  const samebit_tensor* outputs = nullptr;
  succeeds(samebit_session_run(session, kInputs.data(), kInputs.size(), &outputs));
  CHECK(list_of<float>(outputs[0].data, 6) == std::vector<float>{2, 4, 6, 8, 10, 12});
  CHECK(outputs[1].type == SAMEBIT_FLOAT32);
  CHECK(list_of<int64_t>(outputs[1].shape, outputs[1].rank) == std::vector<int64_t>{1, 1, 2});
  CHECK(list_of<float>(outputs[1].data, 2) == std::vector<float>{10, 12});
  return outputs;
}

TEST_CASE("constants name what the C++ ones do") {
  const std::pair<samebit_type, std::string> types[] = {{SAMEBIT_FLOAT32, "float32"},
                                                        {SAMEBIT_FLOAT16, "float16"},
                                                        {SAMEBIT_FLOAT64, "float64"},
                                                        {SAMEBIT_BOOL, "bool"},
                                                        {SAMEBIT_INT8, "int8"},
                                                        {SAMEBIT_INT16, "int16"},
                                                        {SAMEBIT_INT32, "int32"},
                                                        {SAMEBIT_INT64, "int64"},
                                                        {SAMEBIT_UINT8, "uint8"},
                                                        {SAMEBIT_UINT16, "uint16"},
                                                        {SAMEBIT_UINT32, "uint32"},
                                                        {SAMEBIT_UINT64, "uint64"},
                                                        {256, "unknown"},
                                                        {-1, "unknown"}};
  for (const auto& [type, name] : types) CHECK(samebit_type_name(type) == name);
  CHECK(samebit_type_size(SAMEBIT_FLOAT16) == 2);
  CHECK(samebit_type_size(256) == 0);

  const std::pair<samebit_isa, std::string> sets[] = {
      {SAMEBIT_ISA_AUTO, "auto"},     {SAMEBIT_ISA_REFERENCE, "reference"},
      {SAMEBIT_ISA_SCALAR, "scalar"}, {SAMEBIT_ISA_AVX2, "avx2"},
      {SAMEBIT_ISA_AVX512, "avx512"}, {SAMEBIT_ISA_NEON, "neon"},
      {SAMEBIT_ISA_WASM, "wasm"},     {-1, "unknown"}};
  for (const auto& [isa, name] : sets) CHECK(samebit_isa_name(isa) == name);
  CHECK(samebit_isa_is_available(SAMEBIT_ISA_SCALAR));
  CHECK(!samebit_isa_is_available(99));

  static_assert(SAMEBIT_NUMERICS_RELAXED == static_cast<int>(Numerics::kRelaxed));
  static_assert(SAMEBIT_DEVICE_FLUSHES_SUBNORMALS == static_cast<int>(Exactness::kFlushesSubnormals));
  static_assert(SAMEBIT_DEVICE_INEXACT == static_cast<int>(Exactness::kInexact));
  static_assert(SAMEBIT_DEVICE_UNUSABLE == static_cast<int>(Exactness::kUnusable));
  CHECK(samebit_abi_version() == SAMEBIT_ABI_VERSION);
}

TEST_CASE("a model describes its inputs and outputs") {
  const ModelHandle model = load();
  CHECK(samebit_model_input_count(model.get()) == 2);
  CHECK(samebit_model_output_count(model.get()) == 2);
  const samebit_tensor_info& picture = *samebit_model_input(model.get(), 0);
  CHECK(picture.name == std::string("picture"));
  CHECK(list_of<int64_t>(picture.shape, picture.rank) == std::vector<int64_t>{1, 3, 1, SAMEBIT_DYNAMIC});
  REQUIRE(picture.image);
  CHECK(list_of<float>(picture.image->mean, picture.image->channels) == std::vector<float>{1, 2, 3});
  CHECK(list_of<float>(picture.image->std, picture.image->channels) == std::vector<float>{4, 5, 6});
  CHECK(picture.image->bgr);
  CHECK(!picture.image->channels_last);
  const samebit_tensor_info& indices = *samebit_model_input(model.get(), 1);
  CHECK(indices.type == SAMEBIT_INT64);
  CHECK(indices.rank == SAMEBIT_DYNAMIC);
  CHECK(!indices.image);
  CHECK(samebit_model_output(model.get(), 1)->name == std::string("picked"));
  CHECK(!samebit_model_input(model.get(), 2));
  CHECK(!samebit_model_output(model.get(), 2));
}

TEST_CASE("a run gives the outputs and their digest, and the next may take them") {
  const SessionHandle session = start();
  const samebit_tensor* outputs = check_run(session.get());
  char digest[SAMEBIT_DIGEST_SIZE];
  succeeds(samebit_digest(outputs, 1, digest));
  const float doubled[] = {2, 4, 6, 8, 10, 12};
  CHECK(digest == digest_of(std::array{TensorView{DataType::kFloat32, kShape, doubled}}));

  const samebit_tensor again[] = {outputs[0], kInputs[1]};
  succeeds(samebit_session_run(session.get(), again, 2, &outputs));
  CHECK(list_of<float>(outputs[1].data, 2) == std::vector<float>{20, 24});
}

TEST_CASE("a run at a planned shape allocates nothing") {
  const SessionHandle session = start();
  const samebit_tensor* outputs = check_run(session.get());
  shortage = {.allowed = 0};
  samebit_error* error = samebit_session_run(session.get(), kInputs.data(), kInputs.size(), &outputs);
  CHECK(!std::exchange(shortage, {}).struck);
  succeeds(error);
}

TEST_CASE("a bad input is named, and the session stays usable") {
  const SessionHandle session = start();
  const int64_t negative[] = {1, 3, 1, -2};
  const int64_t huge[] = {1, 3, 1, INT64_MAX / 4};
  const std::pair<samebit_tensor, const char*> cases[] = {
      {{256, 4, kShape, kPixels}, "inputs[0]: 256 is not a samebit_type"},
      {{SAMEBIT_INT32, 4, kShape, kPixels}, "expected type float32, given int32"},
      {{SAMEBIT_FLOAT32, -1, kShape, kPixels}, "the rank must be from 0 to 12; given -1"},
      {{SAMEBIT_FLOAT32, 13, kShape, kPixels}, "given 13"},
      {{SAMEBIT_FLOAT32, 3, kShape, kPixels}, "expected shape [1, 3, 1, ?]"},
      {{SAMEBIT_FLOAT32, 4, nullptr, kPixels}, "its shape is a null pointer"},
      {{SAMEBIT_FLOAT32, 4, negative, kPixels}, "negative extent"},
      {{SAMEBIT_FLOAT32, 4, huge, kPixels}, "no memory holds"},
      {{SAMEBIT_FLOAT32, 4, kShape, nullptr}, "its data is a null pointer"}};
  for (const auto& [tensor, cause] : cases) {
    const samebit_tensor inputs[] = {tensor, kInputs[1]};
    const samebit_tensor* outputs = check_run(session.get());
    refuses(samebit_session_run(session.get(), inputs, 2, &outputs), cause);
    CHECK(!outputs);
  }
  const samebit_tensor* outputs = nullptr;
  refuses(samebit_session_run(session.get(), kInputs.data(), 1, &outputs), "expected 2 inputs, given 1");
  check_run(session.get());
}

TEST_CASE("a bad file gives its code, and no handle") {
  const ModelHandle other = load();
  samebit_model* model = other.get();
  fails(samebit_model_open("no such.sbit", nullptr, &model), SAMEBIT_ERROR_NOT_FOUND, "no such.sbit");
  CHECK(!model);
  std::vector<std::byte> file = sample_file();
  file.back() ^= std::byte{1};
  fails(samebit_model_from_buffer(file.data(), file.size(), nullptr, &model), SAMEBIT_ERROR_INVALID_MODEL,
        "checksum");
}

TEST_CASE("each limit reaches the model") {
  const auto open = [](samebit_model_options options) {
    options.size = sizeof(options);
    samebit_model* none = nullptr;
    return samebit_model_from_buffer(sample_file().data(), sample_file().size(), &options, &none);
  };
  fails(open({.file_bytes = sample_file().size() - 1}), SAMEBIT_ERROR_LIMIT, "file_bytes");
  fails(open({.nodes = 1}), SAMEBIT_ERROR_LIMIT, "nodes");
  fails(open({.rank = 3}), SAMEBIT_ERROR_LIMIT, "rank");
  refuses(open({.rank = 13}), "rank");

  const samebit_model_options small{.size = sizeof(small), .memory_bytes = 1 << 20};
  samebit_session* created = nullptr;
  succeeds(samebit_session_create(load(&small).get(), nullptr, &created));
  const SessionHandle session(created, samebit_session_free);
  const int64_t wide[] = {1, 3, 1, 1 << 17};
  const std::vector<float> pixels(3 << 17);
  const samebit_tensor inputs[] = {{SAMEBIT_FLOAT32, 4, wide, pixels.data()}, kInputs[1]};
  const samebit_tensor* outputs = nullptr;
  fails(samebit_session_run(session.get(), inputs, 2, &outputs), SAMEBIT_ERROR_LIMIT, "memory_bytes");
  check_run(session.get());
}

TEST_CASE("a session keeps the host's thread pool") {
  int pool = 0;
  const samebit_post_task post = [](void* /*pool*/, samebit_task task, void* argument) { task(argument); };
  const samebit_session_options given{.size = sizeof given, .threads = 2, .post_task = post, .pool = &pool};
  samebit_session_options kept{.size = sizeof kept};
  succeeds(samebit_session_get_options(start(&given).get(), &kept));
  CHECK((kept.post_task == post && kept.pool == &pool));
}

TEST_CASE("a cancelled session refuses runs until that is taken back") {
  const SessionHandle session = start();
  check_run(session.get());
  samebit_session_set_cancelled(session.get(), 1);
  const samebit_tensor* outputs = nullptr;
  fails(samebit_session_run(session.get(), kInputs.data(), kInputs.size(), &outputs), SAMEBIT_ERROR_CANCELLED,
        "cancelled");
  samebit_session_set_cancelled(session.get(), 0);
  check_run(session.get());
}

TEST_CASE("null pointers are refused, or mean nothing") {
  const ModelHandle loaded = load();
  const SessionHandle started = start();
  samebit_model* model = nullptr;
  samebit_session* session = nullptr;
  const samebit_tensor* outputs = nullptr;
  char digest[SAMEBIT_DIGEST_SIZE];
  refuses(samebit_model_open(nullptr, nullptr, &model), "path is a null pointer");
  refuses(samebit_model_open("model.sbit", nullptr, nullptr), "model is a null pointer");
  refuses(samebit_model_from_buffer(nullptr, 64, nullptr, &model), "bytes is a null pointer");
  refuses(samebit_session_create(nullptr, nullptr, &session), "model is a null pointer");
  refuses(samebit_session_create(loaded.get(), nullptr, nullptr), "session is a null pointer");
  refuses(samebit_session_run(nullptr, kInputs.data(), 2, &outputs), "session is a null pointer");
  refuses(samebit_session_run(started.get(), nullptr, 2, &outputs), "inputs is a null pointer");
  refuses(samebit_session_run(started.get(), kInputs.data(), 2, nullptr), "outputs is a null pointer");
  refuses(samebit_session_save_pipeline_cache(nullptr), "session is a null pointer");
  refuses(samebit_digest(nullptr, 1, digest), "tensors is a null pointer");
  refuses(samebit_digest(kInputs.data(), 1, nullptr), "digest is a null pointer");
  refuses(samebit_devices_list(nullptr), "devices is a null pointer");

  CHECK(samebit_error_code(nullptr) == SAMEBIT_OK);
  CHECK(!samebit_model_input(nullptr, 0));
  CHECK(!samebit_model_output(nullptr, 0));
  CHECK(!samebit_session_get_device(nullptr));
  CHECK(!samebit_devices_get(nullptr, 0));
  samebit_model_free(nullptr);
  samebit_session_free(nullptr);
  samebit_devices_free(nullptr);
}

TEST_CASE("options reach the session, and bad ones are named") {
  std::string cache = "a path too long to lie within its string";
  const samebit_session_options given{sizeof(given), 3, SAMEBIT_ISA_SCALAR, "cpu", SAMEBIT_NUMERICS_RELAXED,
                                      cache.c_str()};
  const SessionHandle session = start(&given);
  const std::string path = std::exchange(cache, "");
  const samebit_session_options options = options_of(session);
  CHECK(options.threads == 3);
  CHECK(options.isa == SAMEBIT_ISA_SCALAR);
  CHECK(options.device == std::string("cpu"));
  CHECK(options.numerics == SAMEBIT_NUMERICS_RELAXED);
  CHECK(options.pipeline_cache == path);
  succeeds(samebit_session_save_pipeline_cache(session.get()));
  check_run(start(&options).get());

  const auto create = [](samebit_session_options bad) {
    bad.size = sizeof(bad);
    samebit_session* none = nullptr;
    return samebit_session_create(load().get(), &bad, &none);
  };
  refuses(create({.threads = -1}), "thread count");
  refuses(create({.isa = 7}), "7 is not a samebit_isa");
  refuses(create({.numerics = 2}), "2 is not a samebit_numerics");
  refuses(create({.device = "cuda"}), "\"cuda\" is not a device");
  fails(create({.isa = is_available(Isa::kNeon) ? SAMEBIT_ISA_AVX2 : SAMEBIT_ISA_NEON}),
        SAMEBIT_ERROR_UNSUPPORTED, "cannot run");
  fails(create({.device = "vulkan:99"}), SAMEBIT_ERROR_DEVICE, "ulkan");
}

constexpr size_t kFirstOptionsSize = offsetof(samebit_session_options, cores);

TEST_CASE("options may come from the first release's header") {
  samebit_session_options older{kFirstOptionsSize, 3};
  const char* const beyond = "not part of the struct";
  older.cores = beyond;
  CHECK(options_of(start(&older)).threads == 3);
  succeeds(samebit_session_get_options(start().get(), &older));
  CHECK(older.cores == beyond);
}

TEST_CASE("options may come from a newer header") {
  struct {
    samebit_session_options known;
    int64_t added;
  } newer{{sizeof(newer), 3}, 0};
  CHECK(options_of(start(&newer.known)).threads == 3);
  newer.added = 1;
  succeeds(samebit_session_get_options(start().get(), &newer.known));
  CHECK(newer.known.size == sizeof(newer));
  CHECK(newer.added == 0);
  newer.added = 1;
  samebit_session* session = nullptr;
  fails(samebit_session_create(load().get(), &newer.known, &session), SAMEBIT_ERROR_UNSUPPORTED, "upgrade");

  for (const size_t size :
       {size_t{0}, sizeof(void*), kFirstOptionsSize - 8, sizeof(newer.known) + 5, SIZE_MAX - 7}) {
    samebit_session_options unset{size};
    refuses(samebit_session_get_options(start().get(), &unset), "set it to the sizeof the struct");
    refuses(samebit_session_create(load().get(), &unset, &session), "set it to the sizeof the struct");
  }
}

TEST_CASE("the devices are those of the C++ API") {
  const std::vector<DeviceInfo> expected = *devices();
  samebit_devices* list = nullptr;
  succeeds(samebit_devices_list(&list));
  REQUIRE(samebit_devices_count(list) == expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const samebit_device_info& device = *samebit_devices_get(list, i);
    CHECK(device.id == expected[i].id);
    CHECK(device.name == expected[i].name);
    CHECK(device.driver == expected[i].driver);
    CHECK(device.notice == expected[i].notice);
    CHECK(device.exactness == static_cast<int>(expected[i].exactness));
    CHECK(std::vector<std::string>(device.features, device.features + device.feature_count) ==
          expected[i].features);
  }
  CHECK(!samebit_devices_get(list, expected.size()));
  samebit_devices_free(list);
  CHECK(samebit_session_get_device(start().get())->id == std::string("cpu"));
}

TEST_CASE("an allocation that fails anywhere gives an error, and leaves the session usable") {
  const std::vector<std::byte>& file = sample_file();
  for (const bool lasts : {false, true}) {
    int64_t allowed = 0;
    for (;; ++allowed) {
      CAPTURE(allowed);
      samebit_model* model = nullptr;
      samebit_session* session = nullptr;
      const samebit_tensor* outputs = nullptr;
      char digest[SAMEBIT_DIGEST_SIZE];
      shortage = {allowed, lasts};
      samebit_error* error = samebit_model_from_buffer(file.data(), file.size(), nullptr, &model);
      if (!error) error = samebit_session_create(model, nullptr, &session);
      if (!error) error = samebit_session_run(session, kInputs.data(), kInputs.size(), &outputs);
      if (!error) error = samebit_digest(outputs, 2, digest);
      const bool struck = std::exchange(shortage, {}).struck;
      if (session) check_run(session);
      samebit_session_free(session);
      samebit_model_free(model);
      if (!struck) {
        succeeds(error);
        break;
      }
      fails(error, SAMEBIT_ERROR_OUT_OF_MEMORY, "out of memory");
    }
    CHECK(allowed > 50);
  }
}

}  // namespace
}  // namespace samebit
