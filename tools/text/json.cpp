#include "tools/text/json.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

namespace samebit {

struct Json::Node {
  nlohmann::ordered_json value;
};

Json::Json() : node_(std::make_unique<Node>()) {}
Json::Json(bool value) : Json() { node_->value = value; }
Json::Json(int64_t value) : Json() { node_->value = value; }
Json::Json(double value) : Json() { node_->value = value; }
Json::Json(float value) : Json() {
  char digits[32];
  double shortest = value;
  std::from_chars(digits, std::to_chars(digits, std::end(digits), value).ptr, shortest);
  node_->value = shortest;
}
Json::Json(const std::string& value) : Json() { node_->value = value; }
Json::Json(const Shape& shape) : Json(array()) {
  for (const int64_t extent : shape) push_back(extent == kDynamic ? Json() : Json(extent));
}

Json::Json(const Json& other) : node_(std::make_unique<Node>(*other.node_)) {}
Json& Json::operator=(const Json& other) {
  if (this != &other) *node_ = *other.node_;
  return *this;
}
Json::~Json() = default;

Json Json::array() {
  Json result;
  result.node_->value = nlohmann::ordered_json::array();
  return result;
}

Json Json::object(std::initializer_list<std::pair<const char*, Json>> members) {
  Json result;
  result.node_->value = nlohmann::ordered_json::object();
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

void Json::push_back(const Json& item) { node_->value.push_back(item.node_->value); }

void Json::set(const std::string& key, const Json& value) { node_->value[key] = value.node_->value; }

std::string Json::dump() const {
  return node_->value.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

std::string Json::dump_line() const {
  return node_->value.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace samebit
