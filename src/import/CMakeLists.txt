pitcrew_module(import ${CMAKE_CURRENT_SOURCE_DIR} template spec)
