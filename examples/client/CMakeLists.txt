cmake_minimum_required(VERSION 3.18)
project(watch LANGUAGES C)
find_package(dnprof 0.1 REQUIRED)

add_executable(watch watch.c)
target_link_libraries(watch PRIVATE dnprof::client)

add_executable(watch-static watch.c)
target_link_libraries(watch-static PRIVATE dnprof::client_static)
