# The extension, for the interpreter in Python_EXECUTABLE; from 3.12 on it serves later versions too.
# It builds inside the project, or by itself against an installed library.
cmake_minimum_required(VERSION 3.28)
project(onnx2expr_python LANGUAGES CXX)

if(NOT TARGET onnx2expr::onnx2expr)
  find_package(onnx2expr REQUIRED)
endif()
find_package(Python 3.11 REQUIRED
  COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS module.cpp arrays.cpp feed.cpp migration.cpp)
target_compile_features(_core PRIVATE cxx_std_23)
target_link_libraries(_core PRIVATE onnx2expr::onnx2expr)
set_target_properties(_core PROPERTIES CXX_SCAN_FOR_MODULES OFF)
