dnprof_library(profile dnprof_nettrace dnprof_symbols m)
