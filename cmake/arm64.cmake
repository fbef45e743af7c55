# The toolchain that builds for arm64 on another processor, and runs the results under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

# Where scripts/install-arm64 unpacks the libraries.
execute_process(COMMAND bash -c "source scripts/common.sh && printf %s \"$DNPROF_TOOLS/arm64\""
  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/.. OUTPUT_VARIABLE DNPROF_ARM64_ROOT)
set(arm64_libraries ${DNPROF_ARM64_ROOT}/usr/lib/aarch64-linux-gnu)

set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES
  ${DNPROF_ARM64_ROOT}/usr/include ${DNPROF_ARM64_ROOT}/usr/include/aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${arm64_libraries} -Wl,-rpath-link,${arm64_libraries}")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
set(CMAKE_LIBRARY_PATH ${arm64_libraries})
set(CMAKE_CROSSCOMPILING_EMULATOR
  qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${arm64_libraries})
