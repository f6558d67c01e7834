#include "runtime/platform/paths.hpp"

#include "runtime/platform/win32.hpp"

namespace samebit {

std::filesystem::path to_path(const std::string& utf8) { return win32::to_utf16(utf8); }

// libstdc++ knows neither links nor network shares on Windows.
std::string full_path(const std::string& path) {
  std::string full = win32::to_utf8(win32::native_path(path));
  for (size_t end = full.size(); end > 2 && end != full.npos; end = full.rfind('\\', end - 1)) {
    const win32::Handle part = win32::open(full.substr(0, end), 0);
    if (!part) continue;
    const std::string target = win32::to_utf8(win32::filled_by(
        [&](wchar_t* buffer, DWORD size) { return GetFinalPathNameByHandleW(part.get(), buffer, size, 0); }));
    if (!target.empty()) full.replace(0, end, target);
    break;
  }
  if (full.starts_with(R"(\\?\UNC\)")) return full.erase(2, 6);
  return full.starts_with(R"(\\?\)") ? full.substr(4) : full;
}

bool is_device_name(const std::string& name) {
  std::string word = name.substr(0, name.find('.'));
  for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (word.size() == 4 && word[3] >= '0' && word[3] <= '9')
    return word.starts_with("com") || word.starts_with("lpt");
  return word == "aux" || word == "con" || word == "nul" || word == "prn";
}

}  // namespace samebit
