#pragma once

#include "converter/convert.hpp"

namespace samebit {

/// Pictures are grey or in colour.
constexpr bool is_channel_count(int64_t extent) { return extent == 1 || extent == 3; }

/// If the options say anything of pictures, records it on each input that is shaped like a batch of them.
/// Fails where there is none, or where its layout cannot be told from its shape.
void record_image_format(const ConvertOptions& options, Conversion& conversion);

}  // namespace samebit
