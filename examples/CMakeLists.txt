# The examples are a project of their own, built against an installed samebit:
#   cmake -S examples -B build/examples -G Ninja -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.25)
project(samebit_examples LANGUAGES C CXX)

find_package(samebit REQUIRED)

foreach(example minimal people)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE samebit::shared)
endforeach()

foreach(example overlay skeleton)
  add_executable(${example} ${example}.cpp)
  target_compile_features(${example} PRIVATE cxx_std_20)
  target_link_libraries(${example} PRIVATE samebit::samebit)
endforeach()
