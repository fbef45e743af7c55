dnprof_library(profile dnprof_base)
