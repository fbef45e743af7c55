dnprof_library(memory dnprof_record)
