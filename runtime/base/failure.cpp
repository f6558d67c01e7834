#include "runtime/base/failure.hpp"

#include <array>
#include <charconv>
#include <stdexcept>

namespace samebit {

const char* Failure::what() const noexcept { return error_.message.c_str(); }

void TextPart::append(std::string& text, std::string_view part) { text += part; }

void TextPart::append(std::string& text, int64_t part) { text += std::to_string(part); }

void TextPart::append(std::string& text, uint64_t part) { text += std::to_string(part); }

void TextPart::append(std::string& text, double part) {
  std::array<char, 32> digits{};
  const auto end =
      std::to_chars(digits.data(), digits.data() + digits.size(), part, std::chars_format::general, 7);
  text.append(digits.data(), end.ptr);
}

void TextPart::append(std::string& text, DataType part) { text += name_of(part); }

void TextPart::append(std::string& text, std::span<const int64_t> part) {
  text += '[';
  for (size_t i = 0; i < part.size(); ++i) {
    if (i > 0) text += ", ";
    text += part[i] == kDynamic ? "?" : std::to_string(part[i]);
  }
  text += ']';
}

std::string join_parts(std::initializer_list<TextPart> parts) {
  std::string joined;
  for (const TextPart& part : parts) part.append_to(joined);
  return joined;
}

void throw_joined(ErrorCode code, std::initializer_list<TextPart> parts) {
  throw Failure({code, join_parts(parts)});
}

Error current_error() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure.error();
  } catch (const std::bad_alloc&) {
    return {ErrorCode::kOutOfMemory, "out of memory"};
  } catch (const std::length_error&) {
    return {ErrorCode::kOutOfMemory, "out of memory"};
  } catch (const std::exception& exception) {
    return {ErrorCode::kInternal, text("internal error: ", exception.what())};
  }
}

}  // namespace samebit
