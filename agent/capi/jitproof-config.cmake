# Defines jitproof::jitproof, the shared library, and jitproof::static.
if(NOT TARGET jitproof::jitproof)
  get_filename_component(_jitproof_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(jitproof::jitproof SHARED IMPORTED)
  add_library(jitproof::static STATIC IMPORTED)
  set_target_properties(jitproof::jitproof jitproof::static PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_jitproof_prefix}/include")
  set_target_properties(jitproof::jitproof PROPERTIES
    IMPORTED_LOCATION "${_jitproof_prefix}/lib/@SONAME@"
    IMPORTED_SONAME "@SONAME@")
  set_target_properties(jitproof::static PROPERTIES
    IMPORTED_LOCATION "${_jitproof_prefix}/lib/libjitproof_agent_c.a"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m;rt;util")
  unset(_jitproof_prefix)
endif()
