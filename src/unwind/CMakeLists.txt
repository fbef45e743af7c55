dnprof_library(unwind dnprof_symbols)
