dnprof_library(counters dnprof_nettrace dnprof_target m)
