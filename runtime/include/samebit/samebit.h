// samebit's C API, for C99 and later. A program built with it runs with every later libsamebit.so.1.
//
// - A function that can fail returns NULL, or an error that the caller frees. None throws, prints or exits.
//   One that fails to make a handle sets it to NULL.
// - Each handle has a function that frees it, which also takes NULL.
// - Options start as `{.size = sizeof options}`. Zero in a field means its default, and a null pointer means
//   all of them.
// - Later versions add constants, and fields at the ends of structs. Only samebit_tensor is fixed for good,
//   and so comes in arrays.
#ifndef SAMEBIT_SAMEBIT_H
#define SAMEBIT_SAMEBIT_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define SAMEBIT_API __attribute__((visibility("default")))
#define SAMEBIT_NODISCARD __attribute__((warn_unused_result))
#else
#define SAMEBIT_API
#define SAMEBIT_NODISCARD
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Versions

/// Rises with each release that adds to the C API.
#define SAMEBIT_ABI_VERSION 2

/// The SAMEBIT_ABI_VERSION of the library in use. If it is at least the header's, the library has all of it.
SAMEBIT_API int32_t samebit_abi_version(void);
/// The release, such as "0.2.0".
SAMEBIT_API const char* samebit_version(void);

// Errors

typedef struct samebit_error samebit_error;

typedef int32_t samebit_code;
enum {
  SAMEBIT_OK = 0,
  SAMEBIT_ERROR_INVALID_ARGUMENT = 1,  ///< An option, pointer, type or shape that the call cannot take.
  SAMEBIT_ERROR_NOT_FOUND = 2,         ///< A path that does not exist.
  SAMEBIT_ERROR_IO = 3,                ///< A file that exists but cannot be read or written.
  SAMEBIT_ERROR_INVALID_MODEL = 4,     ///< A damaged file, or a graph that breaks its own rules.
  SAMEBIT_ERROR_UNSUPPORTED = 5,       ///< Sound, but beyond this build or this machine.
  SAMEBIT_ERROR_OUT_OF_MEMORY = 6,
  SAMEBIT_ERROR_INTERNAL = 7,   ///< A fault in samebit.
  SAMEBIT_ERROR_DEVICE = 8,     ///< A GPU that is absent, refused or lost.
  SAMEBIT_ERROR_LIMIT = 9,      ///< Beyond one of the stated limits, which the caller may raise.
  SAMEBIT_ERROR_CANCELLED = 10  ///< A run that samebit_session_set_cancelled stopped.
};

/// SAMEBIT_OK for NULL.
SAMEBIT_API samebit_code samebit_error_code(const samebit_error* error);
/// What went wrong, where, and what to do; "" for NULL. It lives as long as the error, and is not for
/// parsing.
SAMEBIT_API const char* samebit_error_message(const samebit_error* error);
SAMEBIT_API void samebit_error_free(samebit_error* error);

// Tensors

typedef int32_t samebit_type;
enum {
  SAMEBIT_FLOAT32 = 0,
  SAMEBIT_FLOAT16 = 1,
  SAMEBIT_FLOAT64 = 2,
  SAMEBIT_BOOL = 3,  ///< One byte, 0 or 1.
  SAMEBIT_INT8 = 4,
  SAMEBIT_INT16 = 5,
  SAMEBIT_INT32 = 6,
  SAMEBIT_INT64 = 7,
  SAMEBIT_UINT8 = 8,
  SAMEBIT_UINT16 = 9,
  SAMEBIT_UINT32 = 10,
  SAMEBIT_UINT64 = 11
};

/// Bytes per element, or 0 for an unknown type.
SAMEBIT_API size_t samebit_type_size(samebit_type type);
/// NumPy's name for the type, such as "float32", or "unknown".
SAMEBIT_API const char* samebit_type_name(samebit_type type);

/// A dense, row-major tensor in memory that someone else owns.
typedef struct samebit_tensor {
  samebit_type type;
  int32_t rank;
  const int64_t* shape;
  const void* data;  ///< Aligned to its element type.
} samebit_tensor;

/// Bytes for 32 hexadecimal digits and a terminating zero.
enum { SAMEBIT_DIGEST_SIZE = 33 };

/// Hashes the tensors' types, shapes and bits. For a run's outputs, this is the digest that `samebit run`
/// prints.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_digest(const samebit_tensor* tensors, size_t count,
                                                            char digest[SAMEBIT_DIGEST_SIZE]);

// Models

/// A loaded and verified .sbit file. It is immutable: any number of threads and sessions may share one.
typedef struct samebit_model samebit_model;

/// What a model may ask for. Anything beyond fails with SAMEBIT_ERROR_LIMIT, and the message names the field.
/// The defaults are far above real use; on a small device, lower `memory_bytes` to what it can spare.
typedef struct samebit_model_options {
  size_t size;
  uint64_t file_bytes;  ///< The size of the file or buffer. 0: 8 GiB.
  uint64_t nodes;       ///< The layers of the graph. 0: 250,000.
  uint64_t rank;        ///< The axes of any tensor. 0: 12, which is also the most.
  /// The size of any tensor, and all that the model or any one of its sessions holds in tensors and working
  /// memory. 0: 16 GiB.
  uint64_t memory_bytes;
  uint64_t loop_rounds;  ///< The rounds of one loop, along with those of the loops inside it. 0: 100,000.
} samebit_model_options;

/// Maps the file into memory. The file must not change while the model or a session of it lives.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_model_open(const char* path,
                                                                const samebit_model_options* options,
                                                                samebit_model** model);
/// Uses the bytes in place if they are aligned to 64, and copies them otherwise. They must outlive the model
/// and its sessions.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_model_from_buffer(const void* bytes, size_t size,
                                                                       const samebit_model_options* options,
                                                                       samebit_model** model);
/// The model's sessions stay usable.
SAMEBIT_API void samebit_model_free(samebit_model* model);

/// A rank or an extent that is not fixed until the model runs.
enum { SAMEBIT_DYNAMIC = -1 };

/// How a picture becomes an input: (pixel - mean) / std, with pixels in 0..255.
typedef struct samebit_image_format {
  size_t channels;    ///< Of `mean` and `std`; 0 if the file records no normalisation.
  const float* mean;  ///< Per channel, in the model's channel order.
  const float* std;
  int32_t bgr;
  int32_t channels_last;
} samebit_image_format;

/// An input or output of a model, with the name, type and layout that it has in the ONNX file.
typedef struct samebit_tensor_info {
  const char* name;
  samebit_type type;
  int32_t rank;                       ///< May be SAMEBIT_DYNAMIC.
  const int64_t* shape;               ///< Any extent may be SAMEBIT_DYNAMIC.
  const samebit_image_format* image;  ///< NULL but on inputs that were converted as pictures.
} samebit_tensor_info;

SAMEBIT_API size_t samebit_model_input_count(const samebit_model* model);
SAMEBIT_API size_t samebit_model_output_count(const samebit_model* model);
/// These give NULL past the end. What they point to lives until samebit_model_free.
SAMEBIT_API const samebit_tensor_info* samebit_model_input(const samebit_model* model, size_t index);
SAMEBIT_API const samebit_tensor_info* samebit_model_output(const samebit_model* model, size_t index);

// Devices

/// What a probe of a device's arithmetic found.
typedef int32_t samebit_exactness;
enum {
  SAMEBIT_DEVICE_EXACT = 0,
  SAMEBIT_DEVICE_FLUSHES_SUBNORMALS = 1,  ///< Exact in every run in which no float32 subnormal arises.
  SAMEBIT_DEVICE_INEXACT = 2,             ///< Refused, unless the session asks for SAMEBIT_NUMERICS_RELAXED.
  SAMEBIT_DEVICE_UNUSABLE = 3             ///< It cannot run models at all.
};

typedef struct samebit_device_info {
  const char* id;  ///< For samebit_session_options, such as "cpu" or "vulkan:0".
  const char* name;
  const char* driver;  ///< "" for the CPU.
  samebit_exactness exactness;
  const char* notice;  ///< Why it is not plainly exact; else "".
  size_t feature_count;
  const char* const* features;  ///< For people to read, such as "avx2" or "unified memory".
} samebit_device_info;

typedef struct samebit_devices samebit_devices;

/// The CPU, then each Vulkan device, if there is a driver. It opens and probes them all, which takes a
/// moment.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_devices_list(samebit_devices** devices);
SAMEBIT_API void samebit_devices_free(samebit_devices* devices);
SAMEBIT_API size_t samebit_devices_count(const samebit_devices* devices);
/// NULL past the end. What it points to lives as long as the list.
SAMEBIT_API const samebit_device_info* samebit_devices_get(const samebit_devices* devices, size_t index);

// Sessions

/// The instruction set of the CPU kernels. The choice changes speed, never output bits.
typedef int32_t samebit_isa;
enum {
  SAMEBIT_ISA_AUTO = 0,       ///< The fastest that this CPU has.
  SAMEBIT_ISA_REFERENCE = 1,  ///< No kernels: each layer's plain definition, on one thread. For checking.
  SAMEBIT_ISA_SCALAR = 2,
  SAMEBIT_ISA_AVX2 = 3,
  SAMEBIT_ISA_AVX512 = 4,
  SAMEBIT_ISA_NEON = 5,
  SAMEBIT_ISA_WASM = 6
};

/// The name that the command line uses, such as "avx2", or "unknown".
SAMEBIT_API const char* samebit_isa_name(samebit_isa isa);
/// 1 if this build and this CPU can run it, else 0.
SAMEBIT_API int32_t samebit_isa_is_available(samebit_isa isa);

typedef int32_t samebit_numerics;
enum {
  SAMEBIT_NUMERICS_EXACT = 0,   ///< The same bits as on every other device.
  SAMEBIT_NUMERICS_RELAXED = 1  ///< A GPU may use its driver's own arithmetic. The CPU is exact all the same.
};

/// The memory and plans for running a model. Use it from one thread at a time.
typedef struct samebit_session samebit_session;

typedef void (*samebit_task)(void* argument);
/// Hands a task to the host's thread pool. It must have `task(argument)` called once, on another thread, and
/// return without waiting for that. A run works on its calling thread too, and goes on without a task that
/// starts late. So a task may outlive its session, and then returns at once.
typedef void (*samebit_post_task)(void* pool, samebit_task task, void* argument);

typedef struct samebit_session_options {
  size_t size;
  int32_t threads;  ///< 0: one for each of `cores`, as far as the process's cgroup allows.
  samebit_isa isa;
  /// "cpu", which is the default, "vulkan" for the most capable GPU, or a device's id, such as "vulkan:1".
  const char* device;
  samebit_numerics numerics;
  /// A file of compiled GPU pipelines, which shortens the first run. It is read if it exists, and written by
  /// samebit_session_save_pipeline_cache.
  const char* pipeline_cache;
  /// The CPU's cores to run on: "auto", which is the default, "all", "big", "little", or a list such as
  /// "0,4-7".
  const char* cores;
  /// If it is not NULL, runs use the host's threads in place of samebit's. Set `threads` too: a run posts one
  /// task fewer than that.
  samebit_post_task post_task;
  void* pool;  ///< For `post_task`.
} samebit_session_options;

SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_session_create(const samebit_model* model,
                                                                    const samebit_session_options* options,
                                                                    samebit_session** session);
SAMEBIT_API void samebit_session_free(samebit_session* session);

/// Fills in the options in force, with the defaults resolved. Set `size` first. Their strings live as long as
/// the session.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_session_get_options(const samebit_session* session,
                                                                         samebit_session_options* options);
/// Where it runs. Show the user its notice, if it has one. It lives as long as the session.
/// With the device "auto", ask for this and for the options after the first run, which chooses.
SAMEBIT_API const samebit_device_info* samebit_session_get_device(const samebit_session* session);
/// Which device "auto" has taken, and why; else "". It lives as long as the session.
SAMEBIT_API const char* samebit_session_get_choice(const samebit_session* session);
/// What the user should do if the first run was much slower than it need be on this device; else "". It lives
/// as long as the session.
SAMEBIT_API const char* samebit_session_get_advice(const samebit_session* session);

/// Runs the model on `inputs`, in the model's order, and points `outputs` at one tensor for each of the
/// model's outputs. They stay valid until the next run, which may take them as inputs, or until the session
/// is freed.
///
/// The first run at a set of input shapes makes a plan. Later runs at any of the 16 latest sets allocate
/// nothing, unless the size of a tensor depends on data. A failed run sets `outputs` to NULL, and leaves the
/// session usable.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_session_run(samebit_session* session,
                                                                 const samebit_tensor* inputs,
                                                                 size_t input_count,
                                                                 const samebit_tensor** outputs);

/// While `cancelled` is not 0, runs fail with SAMEBIT_ERROR_CANCELLED. One that is under way stops within
/// about a layer's time. Unlike the rest, it may be called from any thread, and from a signal handler.
SAMEBIT_API void samebit_session_set_cancelled(samebit_session* session, int32_t cancelled);

/// Writes the pipelines that runs have compiled so far to the file that the options name, unless it has them
/// already. Does nothing on the CPU, or with no file.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_session_save_pipeline_cache(samebit_session* session);

#ifdef __cplusplus
}
#endif

#endif
