dnprof_library(target dnprof_base elf z)
