pitcrew_module(cli ${CMAKE_CURRENT_SOURCE_DIR} daemon import PkgConfig::CURL)

add_executable(pitcrew main.c)
target_link_libraries(pitcrew cli)
