find_package(Catch2 3 REQUIRED)

# Tests spend their time in the library; unoptimized, they build in half the time.
add_compile_options(-O0)
add_precompiled(test_headers LINKS Catch2::Catch2 HEADERS
  <random> <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators.hpp> <catch2/matchers/catch_matchers_string.hpp>)
# A program is position-independent in another way than a library, which GCC's precompiled headers do not allow.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE ${CMAKE_CXX_COMPILE_OPTIONS_PIC})

# Linked ahead of the library, this takes the place of src/eval/kernels/threads.cpp.
add_library(plain_threads OBJECT EXCLUDE_FROM_ALL races/plain_threads.cpp)
target_link_libraries(plain_threads PRIVATE onnx2expr_eval)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set(finds_races TRUE)
  target_compile_options(ONNX::onnx_proto INTERFACE --include=${CMAKE_CURRENT_SOURCE_DIR}/races/prebuilt_messages.hpp)
  # The sanitizer has an operator new, and so has the test that counts allocations.
  add_link_options(LINKER:--allow-multiple-definition)
endif()

# One program for each folder of tests, build/bin/<name>_tests, which runs from the project's root.
function(add_suite name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} Catch2::Catch2WithMain)
  use_precompiled(${name}_tests test_headers)
  if(finds_races)
    target_link_libraries(${name}_tests PRIVATE plain_threads)
    set(filter "[threads]")
  endif()
  add_test(NAME ${name} COMMAND ${name}_tests ${filter} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
