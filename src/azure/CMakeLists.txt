pkg_check_modules(DIGESTS REQUIRED IMPORTED_TARGET GLOBAL libcrypto)
pitcrew_module(azure ${CMAKE_CURRENT_SOURCE_DIR} core http PkgConfig::DIGESTS)

# The target is made later, by the top-level file.
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR}
               CALL target_link_libraries support-azure PUBLIC support-http)
