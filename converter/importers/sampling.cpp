#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

using op::Coordinates;
using op::Interpolation;
using op::Rounding;

/// Exporters write an empty tensor for an input that they mean to leave out.
Ref unless_empty(Ref value) { return value && value.count() == 0 ? Ref{} : value; }

Ref as_float32(Ref value) { return value ? Ref(cast(value, DataType::kFloat32)) : value; }

/// Integers are interpolated as floats, and rounded to the nearest.
Ref resample(const op::Resize& resize, Ref x, Ref roi, Ref scales, Ref sizes) {
  const bool widens = !is_float(x.type()) && resize.interpolation != Interpolation::Nearest;
  const Ref y =
      add_layer(resize, {widens ? Ref(as_float(x)) : x, as_float32(roi), as_float32(scales), sizes});
  return widens ? Ref(cast(unary(Opcode::kRound, y), x.type())) : y;
}

/// Also Resize at opset 10.
void import_upsample(Node& node) {
  const op::Resize resize{
      .interpolation = node.choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                                           {"linear", Interpolation::Linear},
                                                           {"bilinear", Interpolation::Linear}}),
      .coordinates = Coordinates::Asymmetric,
      .rounding = Rounding::Legacy};
  const Ref scales =
      node.has("scales") ? node.builder().constant(Tensor::list(node.numbers("scales"))) : node.input(1);
  node.set_output(resample(resize, node.input(0), {}, scales, {}));
}

op::Resize read_resize(Node& node) {
  return {
      .interpolation = node.choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                                           {"linear", Interpolation::Linear},
                                                           {"cubic", Interpolation::Cubic}}),
      .coordinates = node.choice<Coordinates>("coordinate_transformation_mode",
                                              {{"half_pixel", Coordinates::HalfPixel},
                                               {"half_pixel_symmetric", Coordinates::HalfPixelSymmetric},
                                               {"pytorch_half_pixel", Coordinates::PytorchHalfPixel},
                                               {"align_corners", Coordinates::AlignCorners},
                                               {"asymmetric", Coordinates::Asymmetric},
                                               {"tf_half_pixel_for_nn", Coordinates::TfHalfPixelForNn},
                                               {"tf_crop_and_resize", Coordinates::TfCropAndResize}}),
      .rounding = node.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::PreferFloor},
                                                         {"round_prefer_ceil", Rounding::PreferCeil},
                                                         {"floor", Rounding::Floor},
                                                         {"ceil", Rounding::Ceil}}),
      .aspect = node.choice<op::AspectPolicy>("keep_aspect_ratio_policy",
                                              {{"stretch", op::AspectPolicy::Stretch},
                                               {"not_larger", op::AspectPolicy::NotLarger},
                                               {"not_smaller", op::AspectPolicy::NotSmaller}}),
      .axes = node.integers("axes", {}),
      .cubic_a = node.number("cubic_coeff_a", -0.75F),
      .exclude_outside = node.flag("exclude_outside"),
      .antialias = node.flag("antialias"),
      .extrapolation = node.number("extrapolation_value", 0),
  };
}

void import_resize(Node& node) {
  if (node.opset() < 11) return import_upsample(node);
  const op::Resize resize = read_resize(node);
  const Ref roi = node.optional_input(1);
  const Ref sizes = unless_empty(node.index_input(3));
  if (sizes) node.warn_of_minus_one(sizes, "sizes");
  const bool crops = resize.coordinates == Coordinates::TfCropAndResize;
  node.set_output(resample(resize, node.input(0), crops ? unless_empty(roi) : Ref{},
                           unless_empty(node.optional_input(2)), sizes));
}

void import_grid_sample(Node& node) {
  const op::GridSample sample{
      .interpolation = node.choice<Interpolation>("mode", {{"linear", Interpolation::Linear},
                                                           {"nearest", Interpolation::Nearest},
                                                           {"cubic", Interpolation::Cubic},
                                                           {"bilinear", Interpolation::Linear},
                                                           {"bicubic", Interpolation::Cubic}}),
      .border = node.choice<op::Border>(
          "padding_mode",
          {{"zeros", op::Border::Zeros}, {"border", op::Border::Edge}, {"reflection", op::Border::Reflect}}),
      .align_corners = node.flag("align_corners")};
  const Ref x = node.input(0);
  node.set_output(cast(add_layer(sample, {as_float(x), node.input(1)}), x.type()));
}

/// mmdeploy's, which numbers the choices as PyTorch does.
void import_grid_sampler(Node& node) {
  constexpr Interpolation kInterpolations[] = {Interpolation::Linear, Interpolation::Nearest,
                                               Interpolation::Cubic};
  constexpr op::Border kBorders[] = {op::Border::Zeros, op::Border::Edge, op::Border::Reflect};
  const op::GridSample sample{
      .interpolation = kInterpolations[node.integer_among("interpolation_mode", {0, 1, 2})],
      .border = kBorders[node.integer_among("padding_mode", {0, 1, 2})],
      .align_corners = node.flag("align_corners")};
  node.set_output(add_layer(sample, {node.input(0), node.input(1)}));
}

void import_affine_grid(Node& node) {
  const bool align_corners = node.flag("align_corners");
  const Ref theta = node.input(0);
  const Ref size = node.index_input(1);
  const int64_t rank = size.count() == kDynamic ? theta.extent(1) : size.count() - 2;
  require(rank == 2 || rank == 3, "its size must have 4 or 5 entries");
  // Column j of theta, as [N, 1, ..., rank].
  const auto column = [&](int64_t j) {
    return unsqueeze(gather(theta, scalar(node.builder(), DataType::kInt64, static_cast<double>(j)), 2),
                     axis_range(1, rank + 1));
  };
  Formula grid = column(rank);
  for (int64_t j = 0; j < rank; ++j) {
    // The first coordinate runs along the last axis.
    const Ref count = entry(size, rank + 1 - j);
    const Formula extent = cast(count, theta.type());
    const Formula centred = 2 * cast(count_to(count), theta.type()) - (extent - 1);
    grid =
        fma(column(j), append_axes(centred / (align_corners ? maximum(extent - 1, 1) : extent), j + 1), grid);
  }
  node.set_output(grid);
}

void import_roi_align(Node& node) {
  const bool max = node.choice<bool>("mode", {{"avg", false}, {"max", true}});
  constexpr const char* kCoordinates = "coordinate_transformation_mode";
  const bool half_pixel =
      (node.opset() >= 16 || node.has(kCoordinates)) &&
      node.choice<bool>(kCoordinates, {{"half_pixel", true}, {"output_half_pixel", false}});
  const op::RoiAlign align{.height = node.integer("output_height", 1),
                           .width = node.integer("output_width", 1),
                           .sampling_ratio = node.integer("sampling_ratio", 0),
                           .spatial_scale = node.number("spatial_scale", 1),
                           .half_pixel = half_pixel,
                           .max = max};
  node.set_output(add_layer(align, {node.input(0), node.input(1), node.index_input(2)}));
}

constexpr Importer kSamplingImporters[] = {
    {"AffineGrid", 20, "align_corners", import_affine_grid},
    {"GridSample", 16, "align_corners mode padding_mode", import_grid_sample},
    {"Resize", 10,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     import_resize,
     "A size of -1 keeps the extent, with a warning. `align_corners` with scales uses the output's whole "
     "extent, as ONNX Runtime and PyTorch do; ONNX's own tests use the fractional one."},
    {"RoiAlign", 10,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     import_roi_align},
    {"Upsample", 7, "mode scales", import_upsample},
    {"GridSample", 1, "align_corners mode padding_mode", import_grid_sample, "", "com.microsoft"},
    {"grid_sampler", 1, "align_corners interpolation_mode padding_mode", import_grid_sampler, "", "mmdeploy"},
};

}  // namespace

Family sampling() { return kSamplingImporters; }

}  // namespace samebit::importers
