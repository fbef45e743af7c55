# Builds the examples against an installed dnprof:
#   cmake -S examples/plugins -B build/plugins -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build/plugins
cmake_minimum_required(VERSION 3.18)
project(dnprof_example_plugins C)
find_package(dnprof REQUIRED)

foreach(name exception_logger jit_log object_tracker statics_checker)
  add_library(${name} MODULE ${name}.c)
  set_target_properties(${name} PROPERTIES PREFIX "")
  target_link_libraries(${name} PRIVATE dnprof::plugin)
endforeach()
