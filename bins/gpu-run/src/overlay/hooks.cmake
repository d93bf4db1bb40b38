# Adds to the shared hooks: puts gpu-run's launcher in front of each chosen test, and leaves the
# other tests out. The Nth test of the listing is chosen if gpu_run_number_N is set.

set(rocm_ci_add_head [[__add_test("${ARGV0}" "${gpu_run_program}" ${gpu_run_flag} "${rocm_ci_dir}" ${number}]])
set(rocm_ci_not_available NOT_AVAILABLE)
string(APPEND rocm_ci_watched "|;DEPENDS;|${gpu_run_loader_pattern}")
set_property(GLOBAL PROPERTY gpu_run_listed 0)

cmake_policy(PUSH)
cmake_policy(VERSION 3.16)

# ctest knows a test only by this alias. No text of the project holds one, so none can pass for a verdict.
macro(rocm_ci_rename)
  string(MD5 digest "${ARGV${index}}")
  set(ARGV${index} ${digest}${rocm_ci_mark})
endmacro()

macro(rocm_ci_choose)
  get_property(listed GLOBAL PROPERTY gpu_run_listed)
  math(EXPR listed "${listed} + 1")
  set_property(GLOBAL PROPERTY gpu_run_listed ${listed})
  if(DEFINED gpu_run_number_${listed})
    set(number ${gpu_run_number_${listed}})
    set(index 0)
    rocm_ci_rename()
  else()
    set(is_chosen FALSE)
  endif()
endmacro()

macro(rocm_ci_added)
  if(DEFINED gpu_run_properties_${listed})
    __set_tests_properties(${ARGV0} PROPERTIES ${gpu_run_properties_${listed}})
  endif()
endmacro()

macro(rocm_ci_edit_property key variable)
  if(${key} STREQUAL "DEPENDS")
    set(aliases "")
    foreach(other IN LISTS ${variable})
      string(MD5 digest "${other}")
      list(APPEND aliases ${digest}${rocm_ci_mark})
    endforeach()
    set(${variable} "${aliases}")
  elseif(${key} MATCHES "^ENVIRONMENT(_MODIFICATION)?$")
    gpu_run_hide_entries(${variable})
  elseif(gpu_run_has_resources AND ${key} STREQUAL "GENERATED_RESOURCE_SPEC_FILE")
    # ctest refuses a second resource file.
    set(${key} GPU_RUN_UNUSED)
  endif()
endmacro()

# Renames the dynamic loader's variables, which would act on the launcher. It renames them back.
function(gpu_run_hide_entries variable)
  set(entries ";${${variable}}")
  foreach(prefix IN LISTS gpu_run_loader_prefixes)
    string(REPLACE ";${prefix}" ";${gpu_run_hidden}${prefix}" entries "${entries}")
  endforeach()
  string(REPLACE "\\;${gpu_run_hidden}" "\\;" entries "${entries}")
  set(${variable} "${entries}" PARENT_SCOPE)
endfunction()

# The same for a variable that the project has changed in ctest's own environment.
function(gpu_run_hide_change name original)
  if("$ENV{${name}}" STREQUAL original)
    return()
  endif()
  unset(ENV{${gpu_run_hidden}${name}})
  if(DEFINED ENV{${name}})
    set(ENV{${gpu_run_hidden}${name}} -)
    set(ENV{${gpu_run_hidden}${name}} "$ENV{${name}}")
  endif()
  unset(ENV{${name}})
  set(ENV{${name}} "${original}")
endfunction()

cmake_policy(POP)
