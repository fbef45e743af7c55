dnprof_library(symbols dnprof_base dw elf iberty z)
