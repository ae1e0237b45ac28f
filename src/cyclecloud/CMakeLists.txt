pitcrew_module(cyclecloud ${CMAKE_CURRENT_SOURCE_DIR} core http)
