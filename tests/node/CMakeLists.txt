# ONNX's node tests ship in its Python package.
find_package(Python3 COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python3_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
  OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(CONFIGURE OUTPUT location.cpp CONTENT [[
#include "node/cases.hpp"
std::string onnx2expr::testing::node_tests_folder() { return "@onnx_package@/backend/test/data/node"; }
]] @ONLY)

# Free of Catch2, so that the checks in Vespa can walk the same cases.
add_library(node_cases STATIC cases.cpp ${CMAKE_CURRENT_BINARY_DIR}/location.cpp)
target_include_directories(node_cases PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(node_cases PUBLIC onnx2expr_ops)

add_executable(node_tests node_test.cpp)
target_link_libraries(node_tests PRIVATE node_cases test_files onnx2expr_verify Catch2::Catch2WithMain)
add_test(NAME node COMMAND node_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
