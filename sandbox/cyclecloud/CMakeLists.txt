pitcrew_module(standin ${CMAKE_CURRENT_SOURCE_DIR} common cloud)
