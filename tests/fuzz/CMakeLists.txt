# Each NAME_fuzz.c is one libFuzzer program, NAME. scripts/fuzz runs them.
add_library(fuzz_support STATIC cpu_limit.c fuzz.c fuzz_heap.c)
target_link_libraries(fuzz_support PUBLIC dnprof_tools)
dnprof_sanitize(fuzz_support)

# Calls to each NAME go to __wrap_NAME.
function(wrap_calls target)
  list(TRANSFORM ARGN PREPEND "LINKER:--wrap=")
  target_link_options(${target} PRIVATE ${ARGN})
endfunction()

add_custom_target(fuzzers)
file(GLOB harnesses CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
foreach(harness ${harnesses})
  string(REPLACE "_fuzz.c" "" name ${harness})
  add_executable(${name} ${harness})
  target_link_libraries(${name} PRIVATE fuzz_support -fsanitize=fuzzer)
  wrap_calls(${name} LLVMFuzzerTestOneInput)
  dnprof_sanitize(${name})
  add_dependencies(fuzzers ${name})
endforeach()

target_sources(agent_answers PRIVATE fake_agent.c)
wrap_calls(agent_answers agent_connect wire_send wire_receive ring_next send recv poll nanosleep
  clock_gettime)

# For tests/e2e/test_untrusted.py.
add_executable(garbled_dnprof EXCLUDE_FROM_ALL garble.c ${CMAKE_SOURCE_DIR}/src/cli/main.c)
target_link_libraries(garbled_dnprof PRIVATE dnprof_tools)
wrap_calls(garbled_dnprof wire_receive ring_next pread recv)
dnprof_sanitize(garbled_dnprof)
