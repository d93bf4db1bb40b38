# One source file, built twice. Many of its lines have code in only one of the builds.
cmake_minimum_required(VERSION 3.16)
project(variants C)
enable_testing()

foreach(strict 0 1)
  add_executable(check-${strict} check.c meter.c)
  target_compile_definitions(check-${strict} PRIVATE STRICT=${strict})
  foreach(case scale scale-large mean mean-empty bucket bucket-negative)
    add_test(NAME ${case}-${strict} COMMAND check-${strict} ${case})
  endforeach()
endforeach()
