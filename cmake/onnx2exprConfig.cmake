if(TARGET onnx2expr::onnx2expr)
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/onnx2exprTargets.cmake)

# The self-contained archive brings the C++ runtime that the library needs, which may be newer than the
# compiler's own. Linking it by its path makes it the one that the program gets.
get_filename_component(_onnx2expr_runtime ${CMAKE_CURRENT_LIST_DIR}/../../libstdc++.so.6 ABSOLUTE)
if(EXISTS ${_onnx2expr_runtime})
  target_link_libraries(onnx2expr::onnx2expr INTERFACE ${_onnx2expr_runtime})
endif()
unset(_onnx2expr_runtime)
