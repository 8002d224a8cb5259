add_executable(abxd main.cc)
target_link_libraries(abxd PRIVATE agentbox_program)
add_dependencies(abxd agentbox_helper)
