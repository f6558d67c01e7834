find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

# fuzz_NAME is NAME.cpp and its mutations. Without SAMEBIT_SANITIZED it is only declared, for clang-tidy.
# Its test runs the files that follow the libraries once each.
function(samebit_fuzz_target name libraries)
  file(GLOB sources CONFIGURE_DEPENDS ${name}*.cpp)
  if(SAMEBIT_SANITIZED)
    add_executable(fuzz_${name} ${sources} ../trials/random.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    file(GLOB examples ${ARGN})
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} -runs=1 ${examples})
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${sources})
  endif()
  samebit_configure_test(fuzz_${name})
  target_include_directories(fuzz_${name} SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  target_link_libraries(fuzz_${name} PRIVATE ${libraries})
endfunction()

samebit_fuzz_target(sbit "samebit_converter_library;OpenMP::OpenMP_CXX" ../golden/*.sbit)
samebit_fuzz_target(onnx samebit_converter_library ../cases/*/model.onnx)
samebit_fuzz_target(tensors "samebit_tools_library;ZLIB::ZLIB" ../cases/*/*/*.pb)
