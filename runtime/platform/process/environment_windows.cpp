#include "runtime/platform/process/environment.hpp"

#include "runtime/platform/win32.hpp"

namespace samebit {

std::string from_environment(const char* name, const std::string& otherwise) {
  const std::wstring value = win32::filled_by([&](wchar_t* buffer, DWORD size) {
    return GetEnvironmentVariableW(win32::to_utf16(name).c_str(), buffer, size);
  });
  return value.empty() ? otherwise : win32::to_utf8(value);
}

std::string temporary_folder() {
  std::wstring folder =
      win32::filled_by([](wchar_t* buffer, DWORD size) { return GetTempPathW(size, buffer); });
  if (folder.ends_with(L'\\')) folder.pop_back();
  return from_environment("TMPDIR", win32::to_utf8(folder));
}

std::string usual_python() { return "python"; }

std::string how_to_install_ffmpeg() { return "Install it, and add the folder of ffmpeg.exe to the PATH."; }

bool has_numbered_cameras() { return false; }

std::string machine_name() {
  wchar_t name[256] = {};
  DWORD bytes = sizeof name;
  const LSTATUS status =
      RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                   L"ProcessorNameString", RRF_RT_REG_SZ, nullptr, name, &bytes);
  const std::string padded = status == ERROR_SUCCESS ? win32::to_utf8(name) : "unknown";
  return padded.substr(0, padded.find_last_not_of(' ') + 1);
}

}  // namespace samebit
