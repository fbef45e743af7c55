dnprof_library(calls dnprof_record)
