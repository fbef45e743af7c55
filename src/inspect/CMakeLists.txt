dnprof_library(inspect dnprof_record)
