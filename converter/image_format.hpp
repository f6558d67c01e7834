#pragma once

#include "converter/options/conversion.hpp"

namespace samebit {

/// Fails on a mean or a std that cannot be used, and warns of those that look meant for other units.
void check_statistics(const ConvertOptions& options, std::vector<std::string>& warnings);

/// If the options say anything of pictures, records it on each input that is shaped like a batch of them.
/// Fails where there is none, or where its layout cannot be told from its shape.
void record_image_format(const ConvertOptions& options, Conversion& conversion);

}  // namespace samebit
