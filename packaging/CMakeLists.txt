# What `cmake --install` installs, in the two components that become the two packages. The daemon
# finds the other architecture's agent from its own path, so the folders under the prefix are fixed.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME pitcrew)

install(PROGRAMS $<TARGET_FILE:pitcrew> ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/pitcrew-agent DESTINATION bin)
install(DIRECTORY ${CMAKE_BINARY_DIR}/lib/pitcrew DESTINATION lib USE_SOURCE_PERMISSIONS OPTIONAL)
install(FILES pitcrew.sysusers DESTINATION lib/sysusers.d RENAME pitcrew.conf)
install(FILES completion/pitcrew.bash DESTINATION share/bash-completion/completions RENAME pitcrew)
install(FILES completion/pitcrew.zsh DESTINATION share/zsh/site-functions RENAME _pitcrew)
install(FILES ../README.md DESTINATION share/doc/pitcrew)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/pitcrew USE_SOURCE_PERMISSIONS)

install(PROGRAMS $<TARGET_FILE:pitcrew-sandbox> DESTINATION bin COMPONENT pitcrew-sandbox)

# install_output(COMPONENT FILE COMMAND): made while installing, when the prefix is known, and
# straight into place, so that `sudo cmake --install` makes none of it in the build folder.
function(install_output component file command)
    install(CODE "
        set(file \"\${CMAKE_INSTALL_PREFIX}/${file}\")
        message(STATUS \"Installing: \$ENV{DESTDIR}\${file}\")
        execute_process(COMMAND ${command} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
        file(WRITE \"\$ENV{DESTDIR}\${file}\" \"\${text}\")
        file(CHMOD \"\$ENV{DESTDIR}\${file}\" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
        list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${file}\")
    " COMPONENT ${component})
endfunction()

set(page "\"${CMAKE_CURRENT_SOURCE_DIR}/man/page\" \"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\"")
install_output(pitcrew share/man/man1/pitcrew.1 "${page} pitcrew")
install_output(pitcrew share/man/man1/pitcrew-agent.1 "${page} pitcrew-agent")
install_output(pitcrew share/man/man5/pitcrew-cluster.5 "${page} pitcrew-cluster")
install_output(pitcrew-sandbox share/man/man1/pitcrew-sandbox.1 "${page} pitcrew-sandbox")
install_output(pitcrew lib/systemd/system/pitcrew.service
               "sed \"s|@PREFIX@|\${CMAKE_INSTALL_PREFIX}|\" \"${CMAKE_CURRENT_SOURCE_DIR}/pitcrew.service.in\"")
