find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cc)
Python_add_library(agentbox_python MODULE WITH_SOABI ${sources})
target_link_libraries(agentbox_python PRIVATE pybind11::headers agentbox_options agentbox_archive
                      agentbox_shared_deps)
target_compile_options(agentbox_python PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
# The archive's public symbols must not meet those of a libagentbox.so in the same process.
target_link_options(agentbox_python PRIVATE LINKER:--exclude-libs,ALL)

# build/python is a directory for PYTHONPATH.
set(package "${PROJECT_BINARY_DIR}/python/agentbox")
set_target_properties(agentbox_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>")
file(GLOB python_files CONFIGURE_DEPENDS agentbox/*.py agentbox/*.pyi agentbox/py.typed)
add_custom_target(agentbox_python_files ALL VERBATIM
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${package}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different ${python_files} $<TARGET_FILE:agentbox_helper>
          $<TARGET_FILE:agentbox_keeper_program> "${package}")

if(NOT SKBUILD)
  return()
endif()

# A wheel carries its libraries, but for those that every Python installation has. An RPATH, unlike a
# RUNPATH, also serves the libraries that those need.
target_link_options(agentbox_python PRIVATE LINKER:--disable-new-dtags)
set_target_properties(agentbox_python PROPERTIES INSTALL_RPATH "$ORIGIN/libs")
install(TARGETS agentbox_python LIBRARY DESTINATION agentbox)
install(CODE "
  file(GET_RUNTIME_DEPENDENCIES MODULES \"$<TARGET_FILE:agentbox_python>\" RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES [[^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc..|crypto)\\.so)]])
  foreach(library IN LISTS libraries)
    file(REAL_PATH \"\${library}\" real)
    cmake_path(GET library FILENAME name)
    file(INSTALL \"\${real}\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/agentbox/libs\" RENAME \"\${name}\")
  endforeach()")
install(TARGETS agentbox_helper agentbox_keeper_program RUNTIME DESTINATION agentbox)
install(TARGETS abx abxd agentbox_helper agentbox_keeper_program RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
