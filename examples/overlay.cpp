// Paints a segmentation model's result over a picture.
#include <iostream>
#include <samebit/decoder.hpp>

#include "checked.hpp"
#include "ppm.hpp"

int main(int argc, char** argv) try {
  const std::string kind = argc == 6 ? argv[5] : "";
  if (kind != "labels" && kind != "mask")
    throw std::runtime_error("usage: overlay MODEL.sbit IN.ppm OUT.ppm OUTPUT labels|mask");

  // Once.
  const auto model = checked(samebit::Model::open(argv[1]));
  const size_t output = checked_output(model, argv[4]);
  auto session = checked(samebit::Session::create(model));
  if (model.inputs().size() != 1) throw std::runtime_error("the model must have one input");
  auto preprocessor =
      checked(samebit::Preprocessor::create(model.inputs()[0], {.fit = samebit::Fit::kStretch}));
  auto decoder = checked(samebit::Decoder::create());

  // For each frame.
  Ppm picture(argv[2]);
  const auto [input, mapping] = checked(preprocessor.prepare(picture.frame()));
  const samebit::Maps maps{.tensor = checked(session.run({&input, 1}))[output]};
  const auto found = checked(kind == "labels" ? decoder.labels(mapping, maps) : decoder.mask(mapping, maps));

  for (size_t i = 0; i < found.size(); ++i) {
    if (kind == "mask") {
      picture.paint(i, kPalette[0], found[i] * 160 / 255);
    } else if (found[i] != 0) {
      picture.paint(i, kPalette[found[i] % std::size(kPalette)], 160);
    }
  }
  picture.write(argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
