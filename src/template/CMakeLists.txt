pitcrew_module(template ${CMAKE_CURRENT_SOURCE_DIR} common)
