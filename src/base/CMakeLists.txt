dnprof_library(base)
