#include "runtime/platform/system.hpp"

#include "runtime/base/failure.hpp"
#include "runtime/platform/files_windows.hpp"
#include "runtime/platform/win32.hpp"

namespace samebit {

void* load_symbol(const char* library, const char* name, std::string& cause) {
  // Never from the working folder, where anyone may have left a DLL.
  const HMODULE module =
      LoadLibraryExW(win32::to_utf16(library).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const FARPROC symbol = module ? GetProcAddress(module, name) : nullptr;
  if (!symbol) cause = module ? text(library, " has no ", name) : text(library, " cannot be loaded");
  return reinterpret_cast<void*>(symbol);
}

bool is_forked() { return false; }

size_t size_of_file(const std::string& path) {
  files::Status status;
  if (!status.read_target(path)) return 0;
  if (!status.is_file()) fail(ErrorCode::kIo, path, ": this is a folder, a pipe or a device; name a file");
  return status.size();
}

std::string cache_folder(const char* name) {
  std::string path = win32::to_utf8(win32::filled_by(
      [](wchar_t* buffer, DWORD size) { return GetEnvironmentVariableW(L"LOCALAPPDATA", buffer, size); }));
  if (path.empty()) return path;
  // If one cannot be made, writing to it will say why.
  for (const char* part : {"samebit", name})
    CreateDirectoryW(win32::native_path(path += text("\\", part)).c_str(), nullptr);
  return path;
}

std::string read_setting(const std::string& /*path*/) { return {}; }

}  // namespace samebit
