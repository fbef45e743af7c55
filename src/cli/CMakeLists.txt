dnprof_library(cli dnprof_counters dnprof_export dnprof_inspect dnprof_memory dnprof_record dnprof_threads)

add_executable(dnprof main.c)
target_link_libraries(dnprof PRIVATE dnprof_cli)
set_target_properties(dnprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
dnprof_sanitize(dnprof)

if(TARGET dnprof_capture)
  target_link_libraries(dnprof_cli PUBLIC dnprof_capture)
else()
  target_compile_definitions(dnprof_cli PRIVATE DNPROF_LACKS_CAPTURE)
endif()
