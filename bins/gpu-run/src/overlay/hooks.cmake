# Puts gpu-run's launcher in front of each chosen test, and leaves the other tests out.
#
# ctest keeps a command that is redefined under its name with an underscore. The Nth call of
# add_test is chosen if gpu_run_number_N is set.
cmake_policy(PUSH)
cmake_policy(VERSION 3.16)

# Only a quoted reference passes on an argument that is empty or holds a semicolon, and CMake 3.16
# can evaluate text only from a file. So the macro `name` gets a branch for each number of arguments.
# A file for each call would do too, but ctest keeps the scope of every include, and its forks slow down.
function(gpu_run_teach name head first count)
  get_property(branches GLOBAL PROPERTY ${name})
  string(FIND "${branches}" "(ARGC EQUAL ${count})" position)
  if(position GREATER -1)
    return()
  endif()
  string(APPEND branches "elseif(ARGC EQUAL ${count})\n${head}")
  if(count GREATER first)
    math(EXPR last "${count} - 1")
    foreach(index RANGE ${first} ${last})
      string(APPEND branches " \"\${ARGV${index}}\"")
    endforeach()
  endif()
  string(APPEND branches ")\n")
  set_property(GLOBAL PROPERTY ${name} "${branches}")
  # A macro without arguments sees those of the function that calls it.
  file(WRITE "${gpu_run_dir}/macro.cmake" "macro(${name})\nif(FALSE)\n${branches}endif()\nendmacro()\n")
  include("${gpu_run_dir}/macro.cmake")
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
  gpu_run_teach(gpu_run_add
    [[_add_test("${ARGV0}" "${gpu_run_program}" ${gpu_run_flag} "${gpu_run_dir}" ${number}]] 1 ${ARGC})
  gpu_run_add()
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
          string(REPLACE ";${prefix}" ";${gpu_run_hidden}${prefix}" entries "${entries}")
        endforeach()
        string(REPLACE "\\;${gpu_run_hidden}" "\\;" ARGV${index} "${entries}")
      elseif(gpu_run_has_resources AND ARGV${index} STREQUAL "GENERATED_RESOURCE_SPEC_FILE")
        # ctest refuses a second resource file.
        set(ARGV${index} GPU_RUN_UNUSED)
      endif()
      set(key "${ARGV${index}}")
    endforeach()
  endif()
  gpu_run_teach(gpu_run_set "_set_tests_properties(" 0 ${ARGC})
  gpu_run_set()
endfunction()

cmake_policy(POP)

function(gpu_run_read_ignored file)
  include("${file}")
  set(gpu_run_ignored "${CTEST_CUSTOM_TESTS_IGNORE}" PARENT_SCOPE)
endfunction()

set_property(GLOBAL PROPERTY gpu_run_listed 0)
