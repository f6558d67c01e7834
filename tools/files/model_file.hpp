#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "converter/convert.hpp"
#include "samebit/model.hpp"

namespace samebit {

/// Refuses to write over the ONNX model, or over what is named like another.
void check_output_path(const std::string& onnx_path, const std::string& output_path);

/// Converts an ONNX model and writes it as a .sbit file, whole or not at all. Sets `file_bytes`.
Conversion convert_to_file(const std::string& onnx_path, const std::string& output_path,
                           const ConvertOptions& options, size_t& file_bytes);

/// Opens a .sbit file, or converts an ONNX file in memory with the default options.
Model open_or_convert(const std::string& path, std::vector<std::string>& warnings);

}  // namespace samebit
