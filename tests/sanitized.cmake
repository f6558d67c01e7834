# What the sanitize preset leaves out, so that it builds in minutes.

# UBSan keeps the tiles of the vector kernels out of registers, and each unit then takes many minutes to compile.
# They get ASan alone, and AVX-512, whose masked loads ASan checks lane by lane, not even that. The scalar kernels
# are the same templates, and get everything.
file(GLOB vector_units ${PROJECT_SOURCE_DIR}/kernels/isa/*.cpp)
list(FILTER vector_units EXCLUDE REGEX "scalar[^/]*$")
set_property(SOURCE ${vector_units} DIRECTORY ../kernels APPEND PROPERTY COMPILE_OPTIONS
             -fno-sanitize=undefined -fno-sanitize-coverage=inline-8bit-counters,pc-table
             -fno-sanitize-address-use-after-scope -U_GLIBCXX_ASSERTIONS)
set_property(SOURCE ../kernels/isa/avx512.cpp DIRECTORY ../kernels APPEND PROPERTY COMPILE_OPTIONS
             -fno-sanitize=address -g0)

# The tests spend far longer on optimising the checked converter and tools than on running them. Only fuzzing
# runs them long enough to repay it.
option(SAMEBIT_FUZZING "Optimise all sanitized code" OFF)
if(NOT SAMEBIT_FUZZING)
  foreach(folder IN ITEMS converter tools)
    get_directory_property(targets DIRECTORY ../${folder} BUILDSYSTEM_TARGETS)
    set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS -O0)
  endforeach()
endif()

# A checked loop cannot be vectorised, which Clang warns of where a pragma asks for it.
foreach(target IN ITEMS samebit_runtime_primitives samebit_runtime_task_apart)
  target_compile_options(${target} PRIVATE -Wno-pass-failed)
endforeach()
