pitcrew_module(daemon ${CMAKE_CURRENT_SOURCE_DIR} core sim spec store azure cyclecloud template notify project slurm ssh web console report)

# The target is made later, by the top-level file.
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR}
               CALL target_link_libraries test-daemon-messenger support-notify)
