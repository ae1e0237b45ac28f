foreach(name paces decision)
    add_executable(bench-${name} EXCLUDE_FROM_ALL ${name}.c)
    target_link_libraries(bench-${name} sim m)
endforeach()

add_executable(bench-clients EXCLUDE_FROM_ALL clients.c)
target_link_libraries(bench-clients PkgConfig::GLIB PkgConfig::CURL)

# Always built, since the API's tests use it too.
add_executable(records-cloud records/cloud.c)
target_link_libraries(records-cloud cloud)
