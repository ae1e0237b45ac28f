pkg_check_modules(WEB REQUIRED IMPORTED_TARGET GLOBAL libevent_openssl openssl zlib)
pitcrew_module(web ${CMAKE_CURRENT_SOURCE_DIR} core PkgConfig::WEB)
