# dnprof_any_libc: what a library links so that it loads under glibc 2.17 and later, and under musl.
#
# Linking the real glibc would tie each import to that glibc's version of it. So the names in
# imports.txt are first found in an empty stand-in, and get no version. The stand-ins have the names
# of the libraries that hold threads and dlopen before glibc 2.34; musl takes those for itself.
set(imports_file ${CMAKE_SOURCE_DIR}/src/agent/imports.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${imports_file})
file(STRINGS ${imports_file} imports REGEX "^[^#]")
list(TRANSFORM imports REPLACE "^(.+)$" ".globl \\1\n.type \\1, %function\n\\1: .zero 4\n")
string(JOIN "" definitions ${imports})
file(GENERATE OUTPUT stand_ins.s CONTENT "${definitions}")

set(stand_ins pthread dl)
set(stand_in_versions 0 2)
add_library(dnprof_any_libc INTERFACE)
foreach(name version IN ZIP_LISTS stand_ins stand_in_versions)
  add_library(stand_in_${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/stand_ins.s)
  set_target_properties(stand_in_${name} PROPERTIES LINKER_LANGUAGE C NO_SONAME ON)
  target_link_options(stand_in_${name} PRIVATE
    -nostdlib -Wl,-z,noexecstack -Wl,-soname,lib${name}.so.${version})
  target_link_libraries(dnprof_any_libc INTERFACE
    -Wl,--push-state,--no-as-needed,$<TARGET_FILE:stand_in_${name}>,--pop-state)
  add_dependencies(dnprof_any_libc stand_in_${name})
endforeach()

# gcc's atomics for arm64 would otherwise import __getauxval, which musl has lacked.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(dnprof_any_libc INTERFACE -mno-outline-atomics)
endif()
