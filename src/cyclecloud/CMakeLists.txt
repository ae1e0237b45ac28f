pitcrew_module(cyclecloud ${CMAKE_CURRENT_SOURCE_DIR} core http)

# The target is made later, by the top-level file.
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR}
               CALL target_link_libraries test-cyclecloud-client support-http)
