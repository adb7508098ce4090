# test_files (files.hpp) needs none of the library; test_support (the other headers) needs all of it.
add_library(test_files STATIC files.cpp)
target_include_directories(test_files PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_files PRIVATE Catch2::Catch2)
