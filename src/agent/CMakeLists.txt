# For the unit tests.
pitcrew_module(agent ${CMAKE_CURRENT_SOURCE_DIR} common)
file(GLOB setup CONFIGURE_DEPENDS setup/*.c)
target_sources(agent PRIVATE ${setup})

if(PITCREW_PREBUILT)
    file(GLOB agents ${PITCREW_PREBUILT}/pitcrew-agent-*)
    set(own ${PITCREW_PREBUILT}/pitcrew-agent-${CMAKE_SYSTEM_PROCESSOR})
    list(REMOVE_ITEM agents ${own})
    configure_file(${own} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/pitcrew-agent COPYONLY)
    file(COPY ${agents} DESTINATION ${CMAKE_BINARY_DIR}/lib/pitcrew)
    return()
endif()

# The program is copied to nodes of any distribution, so it is static, and is compiled apart from
# the libraries above, which may be sanitized.
file(GLOB sources CONFIGURE_DEPENDS *.c setup/*.c static/*.c)
foreach(name clock error hostlist json process text)
    list(APPEND sources ${PROJECT_SOURCE_DIR}/src/common/${name}.c)
endforeach()

add_executable(pitcrew-agent ${sources})
target_include_directories(pitcrew-agent SYSTEM PRIVATE
                           ${GLIB_INCLUDE_DIRS} ${JANSSON_INCLUDE_DIRS} ${EVENT_INCLUDE_DIRS})
target_compile_options(pitcrew-agent PRIVATE -ffunction-sections -fdata-sections)
target_link_options(pitcrew-agent PRIVATE -static -pthread LINKER:--gc-sections
                    $<$<NOT:$<CONFIG:Debug>>:-s>)
target_link_libraries(pitcrew-agent PRIVATE
                      ${GLIB_STATIC_LDFLAGS} ${JANSSON_STATIC_LDFLAGS} ${EVENT_STATIC_LDFLAGS})

# See static/no_nss.c.
foreach(name getaddrinfo freeaddrinfo getprotobynumber getservbyname getpwuid getpwuid_r getpwnam_r)
    target_link_options(pitcrew-agent PRIVATE LINKER:--wrap=${name})
endforeach()

# One unit test runs the program. Its target is defined after this folder has been read.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}
               CALL add_dependencies test-agent-program pitcrew-agent)
