# The image recipe is built into the program, which therefore runs from anywhere.
get_filename_component(recipe ../image ABSOLUTE)
file(GLOB_RECURSE recipe_files CONFIGURE_DEPENDS ${recipe}/*)
add_custom_command(OUTPUT recipe.c
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${recipe} -DOUTPUT=recipe.c
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
                   DEPENDS embed.cmake ${recipe_files})

pitcrew_module(host ${CMAKE_CURRENT_SOURCE_DIR} common cloud standin)
target_sources(host PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/recipe.c)
target_include_directories(host PUBLIC ..)

add_executable(pitcrew-sandbox main.c)
target_link_libraries(pitcrew-sandbox host)
