file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(abx ${sources})
target_link_libraries(abx PRIVATE agentbox_program)
add_dependencies(abx agentbox_helper agentbox_keeper_program)
