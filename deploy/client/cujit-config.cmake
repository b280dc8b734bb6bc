# find_package(cujit) defines cujit::client, which brings its own Abseil and Protobuf.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

if(NOT TARGET cujit::client)
  get_filename_component(_cujit_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
  add_library(cujit::client SHARED IMPORTED)
  set_target_properties(cujit::client PROPERTIES
    IMPORTED_LOCATION "${_cujit_prefix}/lib/cujit/libcujit.so"
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES "${_cujit_prefix}/include/cujit"
    INTERFACE_LINK_DIRECTORIES "${_cujit_prefix}/lib/cujit"
    INTERFACE_LINK_LIBRARIES Threads::Threads)
  unset(_cujit_prefix)
endif()
