// Prints the keypoints of everybody in a picture: ./people MODEL.sbit < PICTURE.ppm
#include <samebit/predictor.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  samebit_frame frame = {.size = sizeof frame, .format = SAMEBIT_PIXELS_RGB};
  if (argc != 2 || scanf("P6 %4d %4d 255%*c", &frame.width, &frame.height) != 2) return 2;
  uint8_t* pixels = calloc((size_t)frame.width * frame.height, 3);
  frame.pixels = pixels;
  frame.pixels_size = pixels ? 3 * fread(pixels, 3, (size_t)frame.width * frame.height, stdin) : 0;

  samebit_model* model = NULL;
  samebit_predictor* predictor = NULL;
  const samebit_instance* people = NULL;
  size_t count = 0;
  samebit_error* error = samebit_model_open(argv[1], NULL, &model);
  if (!error) error = samebit_predictor_create(model, NULL, &predictor);
  if (!error) error = samebit_predict(predictor, &frame, NULL, &people, &count);
  if (error) fprintf(stderr, "%s\n", samebit_error_message(error));
  for (size_t i = 0; i < count; ++i) {
    printf("%s %.2f:", people[i].label, people[i].score);
    for (int k = 0; k < people[i].keypoint_count; ++k)
      printf(" %.1f,%.1f", people[i].keypoints[k].x, people[i].keypoints[k].y);
    printf("\n");
  }
  samebit_predictor_free(predictor), samebit_model_free(model), free(pixels);
  return error ? 2 : 0;
}
