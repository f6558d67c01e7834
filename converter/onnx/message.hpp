#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/failure.hpp"

namespace samebit::onnx {

/// Steps through the fields of a protobuf message. protozero checks bounds, but only asserts that a field
/// has the wire type that its reader expects; this checks that too.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool next() { return reader_.next(); }
  uint32_t field() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  int64_t integer() { return expect(Wire::varint).get_int64(); }
  float number() { return expect(Wire::fixed32).get_float(); }
  std::string_view bytes() {
    const protozero::data_view view = expect(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  std::string string() { return std::string(bytes()); }
  Message message() { return Message(bytes()); }

  // Writers may store a repeated number packed, or one field at a time.

  void append_to(std::vector<int64_t>& list) {
    if (!is_packed()) return list.push_back(integer());
    const std::string_view packed = bytes();
    const char* const end = packed.data() + packed.size();
    for (const char* at = packed.data(); at != end;) {
      list.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
    }
  }
  void append_to(std::vector<float>& list) {
    if (!is_packed()) return list.push_back(number());
    for (const float element : reader_.get_packed_float()) list.push_back(element);
  }
  void append_to(std::vector<double>& list) {
    if (!is_packed()) return list.push_back(expect(Wire::fixed64).get_double());
    for (const double element : reader_.get_packed_double()) list.push_back(element);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }
  protozero::pbf_reader& expect(Wire wire) {
    if (reader_.wire_type() != wire) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  protozero::pbf_reader reader_;
};

}  // namespace samebit::onnx
