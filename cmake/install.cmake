# The shared library that users link, and what `cmake --install` puts beside it.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries are installed")
include(GNUInstallDirs)

# The public API is spread over the components, so the library takes each of them whole.
add_library(onnx2expr SHARED)
add_library(onnx2expr::onnx2expr ALIAS onnx2expr)
foreach(component IN LISTS components)
  target_sources(onnx2expr PRIVATE $<TARGET_OBJECTS:onnx2expr_${component}>)
endforeach()
target_link_libraries(onnx2expr PRIVATE $<BUILD_INTERFACE:onnx2expr_api>)
target_link_options(onnx2expr PRIVATE LINKER:-Bsymbolic-functions)
target_compile_features(onnx2expr INTERFACE cxx_std_20)
target_include_directories(onnx2expr INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(onnx2expr PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINKER_LANGUAGE CXX SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/onnx2expr)
write_basic_package_version_file(onnx2exprConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS onnx2expr EXPORT onnx2exprTargets)
install(TARGETS onnx2expr_cli)
# The command and the library each look for the runner beside their own folder. By default that is one place.
foreach(folder ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
  cmake_path(REPLACE_FILENAME folder libexec)
  install(TARGETS onnx2expr_runner DESTINATION ${folder})
endforeach()
install(DIRECTORY include/onnx2expr TYPE INCLUDE)
install(EXPORT onnx2exprTargets NAMESPACE onnx2expr:: DESTINATION ${config_folder})
install(FILES cmake/onnx2exprConfig.cmake ${PROJECT_BINARY_DIR}/onnx2exprConfigVersion.cmake
  DESTINATION ${config_folder})
