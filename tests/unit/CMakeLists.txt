# tests/unit/FOLDER/NAME_test.c is one cmocka program, linked with src/FOLDER's library and with
# the other C files beside it.
add_custom_target(unit_tests)
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
foreach(test ${tests})
  get_filename_component(folder ${test} DIRECTORY)
  get_filename_component(name ${test} NAME_WE)
  file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER helpers EXCLUDE REGEX "_test\\.c$")
  add_executable(${folder}_${name} ${test} ${helpers})
  target_include_directories(${folder}_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${folder}_${name} PRIVATE SOURCE_ROOT="${CMAKE_SOURCE_DIR}")
  target_link_libraries(${folder}_${name} PRIVATE dnprof_${folder} cmocka pthread)
  dnprof_sanitize(${folder}_${name})
  # The tests' own code takes longer to optimize than to run. gcc judges its warnings.
  target_compile_options(${folder}_${name} PRIVATE -O0
    $<$<BOOL:${DNPROF_FUZZ}>:-fno-sanitize=fuzzer-no-link -w>)
  add_dependencies(unit_tests ${folder}_${name})
  add_test(NAME ${folder}_${name} COMMAND ${folder}_${name})
endforeach()
