foreach(name paces decision)
    add_executable(bench-${name} EXCLUDE_FROM_ALL ${name}.c)
    target_link_libraries(bench-${name} sim m)
endforeach()

add_executable(bench-clients EXCLUDE_FROM_ALL clients.c)
target_link_libraries(bench-clients PkgConfig::GLIB PkgConfig::CURL)

# These two are always built, since the API's tests use them too.
add_executable(records-cloud records/cloud.c records/table.c)
target_link_libraries(records-cloud cloud)

# Static, and so compiled apart from the libraries, which may be sanitized.
set(common ${PROJECT_SOURCE_DIR}/src/common)
add_executable(records-standin records/standin.c records/slurm.c records/ssh.c records/table.c
               ${common}/clock.c ${common}/error.c ${common}/hostlist.c ${common}/text.c
               ${PROJECT_SOURCE_DIR}/src/agent/static/no_nss.c)
target_include_directories(records-standin SYSTEM PRIVATE ${GLIB_INCLUDE_DIRS})
target_link_options(records-standin PRIVATE -static -pthread LINKER:--gc-sections
                    LINKER:--wrap=getpwuid,--wrap=getpwuid_r,--wrap=getpwnam_r)
target_link_libraries(records-standin PRIVATE ${GLIB_STATIC_LDFLAGS})
