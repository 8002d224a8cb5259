# The C++ tests. tests/e2e and tests/interop are run by pytest; see CONTRIBUTING.md.

find_package(Catch2 REQUIRED)
include(Catch)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cc support/*.cc fuzz/targets.cc)
add_executable(unit_tests ${sources})
get_property(modules GLOBAL PROPERTY AGENTBOX_MODULES)
target_link_libraries(unit_tests PRIVATE ${modules} agentbox_static_deps
  $<IF:$<VERSION_LESS:${Catch2_VERSION},3>,Catch2::Catch2,Catch2::Catch2WithMain>)
target_include_directories(unit_tests PRIVATE .)
# Optimising assertions costs far more than running them.
target_compile_options(unit_tests PRIVATE -O0)
set_property(SOURCE support/fixtures.cc PROPERTY COMPILE_DEFINITIONS "AGENTBOX_SOURCE=\"${PROJECT_SOURCE_DIR}\"")
add_dependencies(unit_tests agentbox_helper agentbox_keeper_program)
catch_discover_tests(unit_tests TEST_SPEC "~[hnswlib]" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED" TIMEOUT 300)
# hnswlib locks its nodes in any order, which is safe here because only one thread adds at a time.
catch_discover_tests(unit_tests TEST_SPEC "[hnswlib]" PROPERTIES ENVIRONMENT TSAN_OPTIONS=detect_deadlocks=0 TIMEOUT 300)

# Any compiler builds libFuzzer's entry, so that it is checked; only the fuzz preset can link it.
add_library(fuzz_entry OBJECT fuzz/main.cc)
target_link_libraries(fuzz_entry PUBLIC agentbox_base)
target_include_directories(fuzz_entry PUBLIC .)
if(AGENTBOX_SANITIZE MATCHES "fuzzer")
  add_executable(fuzzer fuzz/targets.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_entry ${modules} agentbox_shared_deps)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

find_package(benchmark QUIET)
if(benchmark_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS bench/*.cc)
  add_executable(benchmarks ${sources})
  target_link_libraries(benchmarks PRIVATE agentbox_options agentbox::static benchmark::benchmark_main)
  target_include_directories(benchmarks PRIVATE ../libagentbox/src)
endif()
