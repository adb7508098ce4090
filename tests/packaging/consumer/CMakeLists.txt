# A project of a user's, which run.sh builds against the unpacked archive.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES CXX)

find_package(onnx2expr REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE onnx2expr::onnx2expr)
