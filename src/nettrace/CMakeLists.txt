dnprof_library(nettrace dnprof_base z)
