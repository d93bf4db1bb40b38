# Puts gpu-run's launcher in front of each chosen test, and leaves the other tests out.
#
# ctest keeps a command that is redefined under its name with an underscore. The Nth call of
# add_test is chosen if gpu_run_number_N is set.
cmake_policy(PUSH)
cmake_policy(VERSION 3.16)

# Only a quoted reference passes on an argument that is empty or holds a semicolon, and CMake 3.16
# can evaluate text only from a file. So there is one file for each number of arguments.
function(gpu_run_write_call file head first count)
  set(text "${head}")
  if(count GREATER first)
    math(EXPR last "${count} - 1")
    foreach(index RANGE ${first} ${last})
      string(APPEND text " \"\${ARGV${index}}\"")
    endforeach()
  endif()
  file(WRITE "${file}" "${text})\n")
endfunction()

function(add_test)
  # ctest does not number the tests that CTestCustom.cmake hides.
  if(ARGV0 IN_LIST gpu_run_ignored)
    return()
  endif()
  get_property(listed GLOBAL PROPERTY gpu_run_listed)
  math(EXPR listed "${listed} + 1")
  set_property(GLOBAL PROPERTY gpu_run_listed ${listed})
  if(NOT DEFINED gpu_run_number_${listed})
    return()
  endif()
  set(number ${gpu_run_number_${listed}})
  set(call "${gpu_run_folder}/add-${ARGC}.cmake")
  if(NOT EXISTS "${call}")
    gpu_run_write_call("${call}"
      [[_add_test("${ARGV0}" "${gpu_run_program}" ${gpu_run_flag} "${gpu_run_folder}" ${number}]] 1 ${ARGC})
  endif()
  include("${call}")
  if(DEFINED gpu_run_properties_${listed})
    _set_tests_properties("${ARGV0}" PROPERTIES ${gpu_run_properties_${listed}})
  endif()
endfunction()

# Renames the dynamic loader's variables, which would act on the launcher. It renames them back.
function(set_tests_properties)
  if(ARGV MATCHES "${gpu_run_watched}")
    set(key "")
    math(EXPR last "${ARGC} - 1")
    foreach(index RANGE ${last})
      if(key MATCHES "^ENVIRONMENT(_MODIFICATION)?$")
        set(entries ";${ARGV${index}}")
        foreach(prefix IN LISTS gpu_run_loader_prefixes)
          string(REPLACE ";${prefix}" ";${gpu_run_held_back}${prefix}" entries "${entries}")
        endforeach()
        string(REPLACE "\\;${gpu_run_held_back}" "\\;" ARGV${index} "${entries}")
      elseif(gpu_run_has_resources AND ARGV${index} STREQUAL "GENERATED_RESOURCE_SPEC_FILE")
        # ctest refuses a second resource file.
        set(ARGV${index} GPU_RUN_UNUSED)
      endif()
      set(key "${ARGV${index}}")
    endforeach()
  endif()
  set(call "${gpu_run_folder}/set-${ARGC}.cmake")
  if(NOT EXISTS "${call}")
    gpu_run_write_call("${call}" "_set_tests_properties(" 0 ${ARGC})
  endif()
  include("${call}")
endfunction()

cmake_policy(POP)

function(gpu_run_read_ignored file)
  include("${file}")
  set(gpu_run_ignored "${CTEST_CUSTOM_TESTS_IGNORE}" PARENT_SCOPE)
endfunction()

set_property(GLOBAL PROPERTY gpu_run_listed 0)
