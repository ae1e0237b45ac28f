pitcrew_module(project ${CMAKE_CURRENT_SOURCE_DIR} common)
