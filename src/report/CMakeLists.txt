pitcrew_module(report ${CMAKE_CURRENT_SOURCE_DIR} common)
