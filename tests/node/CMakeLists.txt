# The wheel of ONNX that environment.yml pins holds the node tests as code. The environment's own, older
# package still has PyTorch's exports from 2018.
find_package(Python3 COMPONENTS Interpreter)
find_path(ONNX2EXPR_ONNX_WHEEL onnx/backend/test/case/node/log1p.py)
execute_process(
  COMMAND ${Python3_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
  OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(cases ${CMAKE_CURRENT_BINARY_DIR}/cases)
file(MAKE_DIRECTORY ${cases})
foreach(suite pytorch-converted pytorch-operator simple)
  file(CREATE_LINK ${onnx_package}/backend/test/data/${suite} ${cases}/${suite} SYMBOLIC)
endforeach()
file(CONFIGURE OUTPUT location.cpp CONTENT [[
#include "node/cases.hpp"
std::string onnx2expr::testing::node_tests_folder() { return "@cases@/node"; }
]] @ONLY)

# Free of Catch2, so that the checks in Vespa can walk the same cases.
add_library(node_cases STATIC cases.cpp ${CMAKE_CURRENT_BINARY_DIR}/location.cpp)
target_include_directories(node_cases PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(node_cases PUBLIC onnx2expr_ops)

if(ONNX2EXPR_ONNX_WHEEL)
  add_custom_command(OUTPUT cases/written
    COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${ONNX2EXPR_ONNX_WHEEL}
            ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/write_cases.py ${cases}/node
    COMMAND ${CMAKE_COMMAND} -E touch cases/written
    DEPENDS write_cases.py ${ONNX2EXPR_ONNX_WHEEL}/onnx/version.py
    COMMENT "Writing ONNX's node tests")
  target_sources(node_cases PRIVATE cases/written)
endif()

add_executable(node_tests node_test.cpp)
target_link_libraries(node_tests PRIVATE node_cases test_files onnx2expr_verify Catch2::Catch2WithMain)
add_test(NAME node COMMAND node_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
