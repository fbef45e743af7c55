dnprof_library(record dnprof_wire dnprof_target dnprof_unwind dnprof_profile jansson)
foreach(name agent placeholder)
  dnprof_embed(dnprof_record ${name}_library ${CMAKE_BINARY_DIR}/src/agent/${name}.stripped
    dnprof_${name}_stripped)
endforeach()
