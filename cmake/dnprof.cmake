# The helpers that every folder's CMakeLists.txt uses.

function(dnprof_sanitize target)
  if(DNPROF_SANITIZE)
    set(flags -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_compile_options(${target} PRIVATE ${flags})
    target_link_options(${target} PUBLIC ${flags})
  endif()
  if(DNPROF_FUZZ)
    # At -O2 the build takes longer than a short run does.
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link -O1 -gline-tables-only)
  endif()
endfunction()

# dnprof_library(FOLDER [LIBRARY...]): the static library dnprof_FOLDER, from the folder's C files.
function(dnprof_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(dnprof_${folder} STATIC ${sources})
  target_link_libraries(dnprof_${folder} PUBLIC ${ARGN})
  dnprof_sanitize(dnprof_${folder})
endfunction()

# dnprof_embed(TARGET SYMBOL FILE [DEPENDENCY...]): links FILE's bytes into TARGET, between the
# symbols SYMBOL_start and SYMBOL_end.
function(dnprof_embed target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.S)
  configure_file(${CMAKE_SOURCE_DIR}/cmake/embed.S.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
  if(ARGN)
    add_dependencies(${target} ${ARGN})
  endif()
endfunction()
