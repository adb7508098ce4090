# Reading the standard library's headers takes longer than compiling most of our files.
# Clang demands that a file has the flags that its headers were precompiled with.
function(add_precompiled name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LINKS")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
  # With <filesystem> among them, each file would instantiate what that header leaves pending.
  target_precompile_headers(${name} PRIVATE
    <algorithm> <array> <cmath> <functional> <map> <memory> <optional> <ranges> <set> <span> <string>
    <unordered_map> <unordered_set> <vector> ${arg_HEADERS})
  # ccache needs it.
  target_compile_options(${name} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

function(use_precompiled target name)
  target_precompile_headers(${target} REUSE_FROM ${name})
  # ccache needs it.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endfunction()
