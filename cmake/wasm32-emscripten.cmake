# Emscripten's own toolchain file, found beside the emcc on the PATH.
execute_process(COMMAND em-config EMSCRIPTEN_ROOT OUTPUT_VARIABLE emscripten_root OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT emscripten_root)
  message(FATAL_ERROR "Emscripten is not on the PATH; `./dev build web samebit_web` installs it")
endif()
include(${emscripten_root}/cmake/Modules/Platform/Emscripten.cmake)
set(SAMEBIT_OWN_SYSROOT ON)
