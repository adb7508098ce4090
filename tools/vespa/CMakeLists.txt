set(ONNX2EXPR_VESPA "" CACHE PATH "A Vespa build to check and time programs in: a prefix with include/ and lib/")
if(NOT ONNX2EXPR_VESPA)
  return()
endif()

find_package(CLI11 REQUIRED)

add_library(vespa_peer INTERFACE)
target_include_directories(vespa_peer SYSTEM INTERFACE ${ONNX2EXPR_VESPA}/include)
# Vespa's headers include LLVM's, but only Vespa calls it.
target_compile_definitions(vespa_peer INTERFACE LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1)
foreach(name vespa_searchlib vespaeval vespalib)
  find_library(${name}_library ${name} PATHS ${ONNX2EXPR_VESPA} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH REQUIRED)
  target_link_libraries(vespa_peer INTERFACE ${${name}_library})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(in_vespa ${sources})
target_compile_options(in_vespa PRIVATE -O1)
target_link_libraries(in_vespa PRIVATE vespa_peer CLI11::CLI11 fmt::fmt)
