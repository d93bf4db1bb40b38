# shellcheck shell=bash
# ctest-label-verify on 10,000 tests, beside one listing and beside a gate made of four.

use_tool cmake
mkdir source
cat >source/CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.16)
project(many NONE)
enable_testing()
set(labels samples unittests integration-tests)
foreach(number RANGE 1 10000)
  math(EXPR kind "${number} % 3")
  list(GET labels ${kind} label)
  add_test(NAME case-${number} COMMAND ${CMAKE_COMMAND} -E true)
  set_tests_properties(case-${number} PROPERTIES LABELS ${label} TIMEOUT 45)
endforeach()
CMAKE
cmake -S source -B build >/dev/null

# The two are close, and a shared machine's speed drifts, so they take turns.
for _ in {1..15}; do
    seconds 1 'cd build && ctest --show-only=json-v1' --output pipe >>listing.times
    seconds 1 'ctest-label-verify build' --output pipe >>ours.times
done
median() { jq --slurp 'sort | .[length / 2 | floor]' "$1"; }
listing=$(median listing.times) ours=$(median ours.times)
gate=$(seconds 3 "cd build && ctest -N -LE 'samples|tests' && ctest -N && ctest -N -L samples && ctest -N -L tests" --output pipe)

table "Checking the labels of 10,000 tests ($(ctest --version | sed -n 1p))" Command Seconds 'Times one listing'
row 'ctest --show-only=json-v1' "$(calculate "$listing")" 1
row ctest-label-verify "$(calculate "$ours")" "$(calculate "$ours / $listing")"
row 'Four counts by ctest -N' "$(calculate "$gate")" "$(calculate "$gate / $listing")"
