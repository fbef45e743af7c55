dnprof_library(cli dnprof_calls dnprof_capture dnprof_client dnprof_counters dnprof_export
  dnprof_inspect dnprof_memory dnprof_push dnprof_record dnprof_threads dnprof_watch)

add_executable(dnprof main.c)
target_link_libraries(dnprof PRIVATE dnprof_cli)
set_target_properties(dnprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
dnprof_sanitize(dnprof)
