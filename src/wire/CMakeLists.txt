dnprof_library(wire)
