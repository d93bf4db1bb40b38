add_executable(unit-tests unit_tests.cpp)
target_link_libraries(unit-tests PRIVATE tracestat)

foreach(case moments-mean moments-merge histogram-edges histogram-quantile parallel-reduce
             trace-parse summary-format device-histogram)
  add_test(NAME unit-${case} COMMAND unit-tests ${case})
  set_tests_properties(unit-${case} PROPERTIES LABELS unittests TIMEOUT 60 SKIP_RETURN_CODE 77)
endforeach()

set(trace "${CMAKE_CURRENT_BINARY_DIR}/recorded.trace")
add_test(NAME trace-record COMMAND tracestat-cli record "${trace}")
add_test(NAME trace-summarize COMMAND tracestat-cli summarize "${trace}")
add_test(NAME trace-cleanup COMMAND "${CMAKE_COMMAND}" -E remove "${trace}")
add_test(NAME trace-missing-file COMMAND tracestat-cli summarize no-such.trace)

set_tests_properties(trace-record PROPERTIES FIXTURES_SETUP trace)
set_tests_properties(trace-summarize PROPERTIES FIXTURES_REQUIRED trace PASS_REGULAR_EXPRESSION "gemm: 100 x 4\\.0 ms")
set_tests_properties(trace-cleanup PROPERTIES FIXTURES_CLEANUP trace)
set_tests_properties(trace-missing-file PROPERTIES WILL_FAIL ON)
set_tests_properties(trace-record trace-summarize trace-cleanup trace-missing-file
                     PROPERTIES LABELS integration-tests TIMEOUT 60)
