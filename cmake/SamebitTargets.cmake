set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Gives a target the settings that all of the project's code shares. -ffp-contract=off and -fno-fast-math
# are part of the numerics contract, and come after any flags of the user's.
function(samebit_configure target)
  # CMake refuses a C++ feature in a project that knows only C.
  target_compile_features(${target} PRIVATE cxx_std_20 INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno
                         -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                         $<$<BOOL:${SAMEBIT_WERROR}>:-Werror>)
endfunction()

# For code that no run spends its time in: it compiles in about half the time.
function(samebit_optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
endfunction()

# Most of a small file's compile time goes to these headers. A file with an -O level of its own must skip them, or
# GCC 12 can crash.
function(samebit_precompile target)
  if(SAMEBIT_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <functional> <map> <memory> <numeric>
                              <optional> <set> <span> <string> <variant> <vector> <runtime/graph/graph.hpp>
                              ${ARGN})
  endif()
endfunction()

# ccache stores precompiled headers, and what uses them, only when told to. Clang's are left out: they name the
# files that they came from, which in another checkout are the wrong ones.
if(SAMEBIT_PRECOMPILE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros)
endif()
