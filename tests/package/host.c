// A program with OpenMP settings and a floating-point mode of its own, which must find both unchanged after
// each call. It prints the digest of the example model's outputs.
#define _GNU_SOURCE
#include <fenv.h>
#include <omp.h>
#include <samebit/samebit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
/// The call leaves this thread's settings as they were, and has this outcome.
#define CALL(code, call)                             \
  do {                                               \
    const Settings before = settings();              \
    samebit_error* error = (call);                   \
    const Settings after = settings();               \
    CHECK(samebit_error_code(error) == (code));      \
    CHECK(!memcmp(&before, &after, sizeof(before))); \
    samebit_error_free(error);                       \
  } while (0)

#if defined(__x86_64__)
enum { kDefaultControl = 0x1F80, kFlushToZero = 0x8040 };
static unsigned get_control(void) { return __builtin_ia32_stmxcsr() & ~0x3FU; }
static void set_control(unsigned control) { __builtin_ia32_ldmxcsr(control); }
#else
enum { kDefaultControl = 0, kFlushToZero = 1 << 24 };
static unsigned get_control(void) { return __builtin_aarch64_get_fpcr(); }
static void set_control(unsigned control) { __builtin_aarch64_set_fpcr(control); }
#endif

typedef struct {
  unsigned control;
  int flags, threads, dynamic, levels, chunk;
  omp_sched_t schedule;
} Settings;

static Settings settings(void) {
  Settings now = {get_control(),     fetestexcept(FE_ALL_EXCEPT), omp_get_max_threads(),
                  omp_get_dynamic(), omp_get_max_active_levels(), 0,
                  omp_sched_auto};
  omp_get_schedule(&now.schedule, &now.chunk);
  return now;
}

enum { kSide = 64, kTeam = 3 };
static float pixels[3 * kSide * kSide];

static void run(const char* path, char* digest) {
  samebit_model* model = NULL;
  samebit_session* session = NULL;
  const samebit_session_options options = {.size = sizeof options, .threads = kTeam};
  const int64_t shape[] = {1, 3, kSide, kSide};
  const samebit_tensor input = {SAMEBIT_FLOAT32, 4, shape, pixels};
  const samebit_tensor flat = {SAMEBIT_FLOAT32, 3, shape, pixels};
  const samebit_tensor* outputs = NULL;
  CALL(SAMEBIT_ERROR_NOT_FOUND, samebit_model_open("absent.sbit", NULL, &model));
  CALL(SAMEBIT_OK, samebit_model_open(path, NULL, &model));
  CALL(SAMEBIT_OK, samebit_session_create(model, &options, &session));
  CALL(SAMEBIT_ERROR_INVALID_ARGUMENT, samebit_session_run(session, &flat, 1, &outputs));
  CALL(SAMEBIT_OK, samebit_session_run(session, &input, 1, &outputs));
  CALL(SAMEBIT_OK, samebit_digest(outputs, samebit_model_output_count(model), digest));
  samebit_session_free(session);
  samebit_model_free(model);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  CHECK(get_control() == kDefaultControl);  // Loading the library has not changed it.
  for (int i = 0; i < 3 * kSide * kSide; ++i) pixels[i] = (float)(i % 251 - 125) / 128;

  omp_set_num_threads(5);
  omp_set_max_active_levels(2);
  omp_set_schedule(omp_sched_guided, 7);
  set_control(get_control() | kFlushToZero);
  fesetround(FE_TOWARDZERO);
  feraiseexcept(FE_DIVBYZERO);
  feenableexcept(FE_INVALID | FE_OVERFLOW);  // Most Arm cores cannot trap, and then this does nothing.
  const unsigned control = get_control();

  // The library starts OpenMP's threads. They must have the mode that the host's own would have had.
  char digest[SAMEBIT_DIGEST_SIZE];
  run(argv[1], digest);
  Settings of_thread[kTeam];
#pragma omp parallel num_threads(kTeam)
  {
    CHECK(omp_get_num_threads() == kTeam && get_control() == control);
    if (omp_get_thread_num() == 1) fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    of_thread[omp_get_thread_num()] = settings();
  }

  // The library borrows threads that have modes of their own, and is then called from within each.
  char again[SAMEBIT_DIGEST_SIZE];
  run(argv[1], again);
  CHECK(!strcmp(again, digest));
#pragma omp parallel num_threads(kTeam) private(again)
  {
    const Settings now = settings();
    CHECK(!memcmp(&now, &of_thread[omp_get_thread_num()], sizeof(now)));
    run(argv[1], again);
    CHECK(!strcmp(again, digest));
  }

  // The library's handler for fork stops OpenMP's threads, and must keep the settings.
  const Settings before = settings();
  const pid_t child = fork();
  const Settings after = settings();
  const int kept = !memcmp(&before, &after, sizeof(before));
  if (child == 0) _exit(!kept);
  int status = 1;
  CHECK(kept && waitpid(child, &status, 0) == child && status == 0);

  puts(digest);
  return 0;
}
