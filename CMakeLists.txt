cmake_minimum_required(VERSION 3.20)
project(pitcrew VERSION 0.1.0 LANGUAGES C)

option(PITCREW_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PITCREW_WERROR "Stop at a compiler's warning" ON)
option(PITCREW_AGENT_ONLY "Build only the agent and its tests, as for another architecture" OFF)
set(PITCREW_PREBUILT "" CACHE PATH "A folder with the static agents and the console's bundle")

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.56)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET libevent>=2.1)
if(NOT PITCREW_AGENT_ONLY)
    pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
    pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
    pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
endif()

add_compile_options(-Wall -Wextra $<$<BOOL:${PITCREW_WERROR}>:-Werror> -Wshadow -Wformat=2
                    -Wno-format-nonliteral -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers)
add_compile_definitions(_GNU_SOURCE PITCREW_VERSION="${PROJECT_VERSION}"
                        GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56
                        GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56)
include_directories(src)

# Everything links this but the static agent, which the sanitizers cannot be linked into.
add_library(sanitizers INTERFACE)
if(PITCREW_SANITIZE)
    set(flags -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_compile_options(sanitizers INTERFACE ${flags})
    target_link_options(sanitizers INTERFACE ${flags})
endif()

# pitcrew_module(NAME DIR LIBRARY...): the sources in DIR, less main.c, as a static library.
function(pitcrew_module name dir)
    file(GLOB sources CONFIGURE_DEPENDS ${dir}/*.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARGN} sanitizers)
endfunction()

pitcrew_module(common src/common PkgConfig::GLIB PkgConfig::JANSSON PkgConfig::EVENT)
pitcrew_module(core src/core common)

file(GLOB parts CONFIGURE_DEPENDS src/*/CMakeLists.txt sandbox/*/CMakeLists.txt bench/CMakeLists.txt
     packaging/CMakeLists.txt tests/fuzz/CMakeLists.txt)
set(tested *)
if(PITCREW_AGENT_ONLY)
    set(parts src/agent/CMakeLists.txt)
    set(tested agent)
endif()
foreach(part ${parts})
    get_filename_component(dir ${part} DIRECTORY)
    add_subdirectory(${dir})
endforeach()

# Each tests/unit/MODULE/NAME.c is a program linked with that module, and with the folder's
# support/*.c if there are any.
file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/tests/unit
     tests/unit/${tested}/*.c)
foreach(path ${unit_tests})
    get_filename_component(module ${path} DIRECTORY)
    get_filename_component(name ${path} NAME_WE)
    file(GLOB support CONFIGURE_DEPENDS tests/unit/${module}/support/*.c)
    if(support AND NOT TARGET support-${module})
        pitcrew_module(support-${module} tests/unit/${module}/support ${module})
    endif()
    add_executable(test-${module}-${name} EXCLUDE_FROM_ALL tests/unit/${path})
    target_link_libraries(test-${module}-${name} ${module} $<TARGET_NAME_IF_EXISTS:support-${module}>)
    target_compile_definitions(test-${module}-${name} PRIVATE SOURCE_DIR="${CMAKE_SOURCE_DIR}")
    set_target_properties(test-${module}-${name} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)
    list(APPEND unit_targets test-${module}-${name})
endforeach()

# The model of a cluster keeps its rows in the real store.
if(TARGET support-core)
    target_link_libraries(support-core PUBLIC store)
endif()

# The system tests preload this into the daemon, to kill it at chosen moments.
add_library(crashpoint MODULE EXCLUDE_FROM_ALL tests/system/lib/crashpoint.c)
target_link_libraries(crashpoint ${CMAKE_DL_LIBS})

add_custom_target(unit-tests DEPENDS ${unit_targets} crashpoint)
