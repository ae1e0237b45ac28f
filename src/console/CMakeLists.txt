pitcrew_module(console ${CMAKE_CURRENT_SOURCE_DIR})

if(PITCREW_PREBUILT)
    target_sources(console PRIVATE ${PITCREW_PREBUILT}/asset_table.c)
    return()
endif()

set(pages ${CMAKE_SOURCE_DIR}/console)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS ${pages}/src/*)

add_custom_command(OUTPUT asset_table.c
                   COMMAND ${pages}/install-packages
                   COMMAND node ${pages}/bundle.js asset_table.c
                   DEPENDS ${inputs} ${pages}/bundle.js ${pages}/package-lock.json ${pages}/tsconfig.json
                   COMMENT "Bundling the console")
target_sources(console PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/asset_table.c)
