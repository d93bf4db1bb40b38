# Stands in for the CMakeLists.txt of googletest/googletest. It builds the library file by file, so that a change
# is rebuilt in seconds, and makes each case of some of the library's own test programs a test.
cmake_minimum_required(VERSION 3.22)
project(googletest CXX)
enable_testing()
include(GoogleTest)
find_package(Threads REQUIRED)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

file(GLOB sources src/gtest*.cc)
list(FILTER sources EXCLUDE REGEX "gtest-all.cc$")
add_library(gtest SHARED ${sources})
target_include_directories(gtest PUBLIC . include)
target_link_libraries(gtest PUBLIC Threads::Threads)

foreach(part filepath message options port test-part)
  add_executable(googletest-${part}-test test/googletest-${part}-test.cc)
  target_link_libraries(googletest-${part}-test PRIVATE gtest)
  # These sleep, for longer than the proof waits.
  gtest_discover_tests(googletest-${part}-test DISCOVERY_TIMEOUT 120 TEST_FILTER "-MutexTest.*:GetThreadCountTest.*")
endforeach()
