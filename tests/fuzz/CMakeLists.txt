# Each NAME_fuzz.c is one libFuzzer program, NAME. scripts/fuzz runs them.
add_library(fuzz_support STATIC fuzz.c fuzz_heap.c)
target_link_libraries(fuzz_support PUBLIC dnprof_calls dnprof_counters dnprof_export dnprof_push
  dnprof_record)
dnprof_sanitize(fuzz_support)

add_custom_target(fuzzers)
file(GLOB harnesses CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
foreach(harness ${harnesses})
  string(REPLACE "_fuzz.c" "" name ${harness})
  add_executable(${name} ${harness})
  target_link_libraries(${name} PRIVATE fuzz_support -fsanitize=fuzzer)
  dnprof_sanitize(${name})
  add_dependencies(fuzzers ${name})
endforeach()
