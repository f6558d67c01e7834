#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "runtime/base/shape.hpp"

namespace samebit {

/// A JSON value to print. It keeps nlohmann-json, which takes long to compile, in one translation unit.
class Json {
 public:
  Json();  ///< null
  Json(bool value);
  Json(int64_t value);
  Json(double value);  ///< NaN and the infinities print as null.
  Json(float value);   ///< With the fewest digits that give the same float back.
  Json(const std::string& value);
  Json(const char* value) : Json(std::string(value)) {}
  Json(const Shape& shape);  ///< kDynamic prints as null.
  template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
  Json(T value) : Json(static_cast<int64_t>(value)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& items) : Json(array()) {
    for (const T& item : items) push_back(item);
  }

  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  static Json array();
  /// Members keep their order.
  static Json object(std::initializer_list<std::pair<const char*, Json>> members);
  void push_back(const Json& item);
  void set(const std::string& key, const Json& value);

  /// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
  std::string dump() const;
  /// The same on one line, with no newline.
  std::string dump_line() const;

 private:
  struct Node;
  std::unique_ptr<Node> node_;
};

}  // namespace samebit
