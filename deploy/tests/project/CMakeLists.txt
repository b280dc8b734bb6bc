cmake_minimum_required(VERSION 3.16)
project(compile_kernel CXX)

find_package(cujit 0.1 REQUIRED)
add_executable(compile_kernel main.cc)
target_link_libraries(compile_kernel PRIVATE cujit::client)
