# A user's project that knows only C, with samebit installed, or else in the folder SAMEBIT_SOURCE.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C)

if(SAMEBIT_SOURCE)
  add_subdirectory(${SAMEBIT_SOURCE} samebit)
else()
  find_package(samebit 0.1 REQUIRED)
endif()

foreach(library samebit shared)
  add_executable(with_${library} ${PROGRAM})
  target_link_libraries(with_${library} PRIVATE samebit::${library})
endforeach()
