# The targets are a library, so that tests/unit/fuzz/replay.c runs them in the ordinary build.
pitcrew_module(fuzz ${CMAKE_CURRENT_SOURCE_DIR}/targets
               import project sim slurm azure cyclecloud web agent)
target_sources(fuzz PRIVATE fuzz.c)
target_include_directories(fuzz PUBLIC ${CMAKE_SOURCE_DIR}/tests)
target_compile_definitions(fuzz PUBLIC FUZZ_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# See fuzz.c and targets/node_checks.c.
target_link_options(fuzz PUBLIC LINKER:--wrap=file_read_regular,--wrap=node_read,--wrap=process_run)

add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.c)
target_link_libraries(fuzzer fuzz)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
