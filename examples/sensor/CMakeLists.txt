cmake_minimum_required(VERSION 3.18)
set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_LIST_DIR}/../board/toolchain.cmake")
project(sensor C)

add_custom_command(
    OUTPUT guest.wasm
    COMMAND clang --target=wasm32 -O2 -nostdlib -mbulk-memory -Wall -Wextra -Werror
            -Wl,--no-entry,--stack-first,-z,stack-size=1024
            "${CMAKE_CURRENT_SOURCE_DIR}/guest.c" -o guest.wasm
    DEPENDS guest.c
    VERBATIM)

include(../../cmake/Davit.cmake)
davit_add_module(guest CPU cortex-m4f SOURCES "${CMAKE_CURRENT_BINARY_DIR}/guest.wasm"
                 OPTIONS --memory-size 4K)

add_executable(firmware main.c ../board/startup.c)
target_link_libraries(firmware PRIVATE guest)
