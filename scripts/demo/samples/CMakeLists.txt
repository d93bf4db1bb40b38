foreach(sample latency summary)
  add_executable(sample-${sample} ${sample}.cpp)
  target_link_libraries(sample-${sample} PRIVATE tracestat)
  add_test(NAME sample-${sample} COMMAND sample-${sample})
  set_tests_properties(sample-${sample} PROPERTIES LABELS samples TIMEOUT 60)
endforeach()

set_tests_properties(sample-latency PROPERTIES PASS_REGULAR_EXPRESSION "median below 200\\.0 us")
set_tests_properties(sample-summary PROPERTIES PASS_REGULAR_EXPRESSION "train: 1 x 2\\.5 s")
