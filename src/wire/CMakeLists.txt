dnprof_library(wire dnprof_base)
