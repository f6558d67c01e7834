set(SAMEBIT_UNIT_TESTS "" CACHE STRING "The NAMEs of the programs test_NAME to build; empty means all")
option(SAMEBIT_SANITIZED "The flags are those of the sanitize preset, so the fuzz targets can be linked" OFF)
if(SAMEBIT_SANITIZED)
  include(sanitized.cmake)
endif()

# Tests may include every header.
function(samebit_configure_test target)
  samebit_configure(${target})
  samebit_unite(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated ${FLATBUFFERS_INCLUDE_DIR})
endfunction()

add_library(samebit_test_main OBJECT doctest_main.cpp leak_suppressions.cpp)
samebit_configure_test(samebit_test_main)
target_compile_options(samebit_test_main PRIVATE -O0)
target_link_libraries(samebit_test_main PRIVATE samebit_runtime_include)
target_include_directories(samebit_test_main SYSTEM PUBLIC ${DOCTEST_INCLUDE_DIR})
target_compile_definitions(samebit_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# Random graphs, and the runners that are held to the references on them.
file(GLOB trial_sources CONFIGURE_DEPENDS trials/*.cpp)
add_library(samebit_trials STATIC EXCLUDE_FROM_ALL ${trial_sources})
samebit_configure_test(samebit_trials)
target_compile_options(samebit_trials PRIVATE -O0)
set_source_files_properties(trials/random.cpp PROPERTIES COMPILE_OPTIONS -O1)
# It alone needs doctest, whose main would otherwise come into the programs that have their own.
set_source_files_properties(trials/runners.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(samebit_trials PUBLIC samebit_runtime PRIVATE samebit_test_main)

# The C++ tests of a folder are one program, which is named after it: test_session for runtime/session.
function(samebit_unit_test path library)
  cmake_path(GET path FILENAME folder)
  file(GLOB sources CONFIGURE_DEPENDS ${path}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "stand_in.cpp$")
  if(NOT sources OR NOT TARGET ${library} OR (SAMEBIT_UNIT_TESTS AND NOT folder IN_LIST SAMEBIT_UNIT_TESTS))
    return()
  endif()
  add_executable(test_${folder} ${sources})
  samebit_configure_test(test_${folder})
  target_compile_options(test_${folder} PRIVATE -O0)
  target_compile_definitions(test_${folder} PRIVATE SAMEBIT_GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden")
  target_link_libraries(test_${folder} PRIVATE samebit_test_main ${library})
  add_test(NAME ${folder} COMMAND test_${folder})
  # Tests run side by side, where threads that spin between runs would only take each other's time.
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

samebit_unit_test(runtime/primitives samebit_runtime)
samebit_unit_test(kernels samebit_trials)
samebit_unit_test(runtime/session samebit_trials)
samebit_unit_test(runtime/c_api samebit_converter_library)
samebit_unit_test(runtime/format samebit_converter_library)
samebit_unit_test(converter/passes samebit_converter_library)
samebit_unit_test(tools samebit_tools_library)

# The golden files' inputs and the self-tests are of the tools, which some builds leave out.
if(TARGET test_session)
  target_sources(test_session PRIVATE ../tools/io/noise.cpp ../tools/runner/selftest_graphs.cpp)
endif()

if(TARGET samebit_tools_library)
  add_executable(write_golden EXCLUDE_FROM_ALL golden/write_golden.cpp ../tools/io/noise.cpp)
  samebit_configure_test(write_golden)
  target_compile_options(write_golden PRIVATE -O0)
  target_link_libraries(write_golden PRIVATE samebit_trials samebit_converter_library)

  add_subdirectory(fuzz)
endif()

# test_vulkan.py runs these, on lavapipe and on the devices that the stand-in makes of it.
if(SAMEBIT_VULKAN)
  samebit_unit_test(gpu samebit_trials)
  if(TEST gpu)
    set_tests_properties(gpu PROPERTIES DISABLED ON)
  endif()
  add_library(vulkan_stand_in MODULE gpu/vulkan_stand_in.cpp)
  samebit_configure_test(vulkan_stand_in)
  target_include_directories(vulkan_stand_in SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR} ${SPIRV_INCLUDE_DIR})
  target_link_libraries(vulkan_stand_in PRIVATE ${CMAKE_DL_LIBS})
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/vulkan_stand_in.json CONTENT
       [[{"file_format_version": "1.0.0", "ICD": {"api_version": "1.1.0", "library_path": "$<TARGET_FILE:vulkan_stand_in>"}}]])
endif()

# Stands in for the samebit command in the builds that lack it, for test_digests.py.
if(TARGET samebit_converter_library)
  add_executable(convert_and_digest runtime/convert_and_digest.cpp leak_suppressions.cpp)
  samebit_configure_test(convert_and_digest)
  target_compile_options(convert_and_digest PRIVATE -O0)
  target_link_libraries(convert_and_digest PRIVATE samebit_converter_library)
endif()
