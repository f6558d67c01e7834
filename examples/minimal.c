// Runs a model on a picture, and prints the outputs' shapes and their digest. On every device, that is the
// digest of `samebit run MODEL.sbit --input PICTURE.ppm --fit stretch`.
//
//   cc minimal.c $(pkg-config --cflags --libs samebit) -o minimal
//   ./minimal MODEL.sbit PICTURE.ppm
#include <samebit/frame.h>
#include <samebit/samebit.h>
#include <stdio.h>
#include <stdlib.h>

static void stop(const char* subject, const char* message) {
  fprintf(stderr, "%s: %s\n", subject, message);
  exit(2);
}

static void check(samebit_error* error) {
  if (error) stop("samebit", samebit_error_message(error));
}

// Stands in for a camera.
static samebit_frame read_ppm(const char* path) {
  FILE* file = fopen(path, "rb");
  if (!file) stop(path, "cannot be opened");
  int width = 0, height = 0, maximum = 0;
  if (fscanf(file, "P6 %5d %5d %5d%*c", &width, &height, &maximum) != 3 || width < 1 || height < 1 ||
      maximum != 255) {
    stop(path, "not a binary PPM file with 8-bit samples and no comments");
  }
  const size_t bytes = (size_t)width * (size_t)height * 3;
  uint8_t* pixels = malloc(bytes);
  if (!pixels || fread(pixels, 1, bytes, file) != bytes) stop(path, "cannot read all of its pixels");
  fclose(file);
  return (samebit_frame){.size = sizeof(samebit_frame),
                         .format = SAMEBIT_PIXELS_RGB,
                         .width = width,
                         .height = height,
                         .pixels = pixels,
                         .pixels_size = bytes};
}

int main(int argc, char** argv) {
  if (argc != 3) stop("usage", "minimal MODEL.sbit PICTURE.ppm");

  // Once.
  samebit_model* model;
  samebit_session* session;
  samebit_preprocessor* preprocessor;
  const samebit_frame_options options = {.size = sizeof options, .fit = SAMEBIT_FIT_STRETCH};
  check(samebit_model_open(argv[1], NULL, &model));
  check(samebit_session_create(model, NULL, &session));
  check(samebit_preprocessor_create(model, 0, &options, &preprocessor));

  // For each frame.
  const samebit_frame frame = read_ppm(argv[2]);
  samebit_tensor input;
  const samebit_tensor* outputs;
  check(samebit_preprocessor_prepare(preprocessor, &frame, NULL, &input, NULL));
  check(samebit_session_run(session, &input, 1, &outputs));

  const size_t count = samebit_model_output_count(model);
  for (size_t i = 0; i < count; ++i) {
    printf("%s: %s", samebit_model_output(model, i)->name, samebit_type_name(outputs[i].type));
    for (int axis = 0; axis < outputs[i].rank; ++axis) printf(" %lld", (long long)outputs[i].shape[axis]);
    printf("\n");
  }
  char digest[SAMEBIT_DIGEST_SIZE];
  check(samebit_digest(outputs, count, digest));
  printf("digest: %s\n", digest);

  free((void*)frame.pixels);
  samebit_preprocessor_free(preprocessor);
  samebit_session_free(session);
  samebit_model_free(model);
  return 0;
}
