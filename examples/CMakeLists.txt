# Part of the main build, and also a project of its own: cmake -S examples -B /tmp/examples
cmake_minimum_required(VERSION 3.25)
if(NOT TARGET agentbox::agentbox)
  project(agentbox_examples CXX)
  find_package(agentbox REQUIRED)
endif()

foreach(example run_agent audit_log live_session)
  add_executable(${example} cpp/${example}.cc)
  target_link_libraries(${example} PRIVATE agentbox::agentbox)
endforeach()
