# Reading the standard library's headers takes longer than compiling most of our files.
# Only GCC gets them precompiled: Clang, which the sanitizers use, demands that all flags are the same.
function(add_precompiled name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LINKS")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # With <filesystem> among them, each file would instantiate what that header leaves pending.
    target_precompile_headers(${name} PRIVATE
      <algorithm> <array> <cmath> <functional> <map> <memory> <optional> <ranges> <set> <span> <string>
      <unordered_map> <unordered_set> <vector> ${arg_HEADERS})
  endif()
endfunction()

function(use_precompiled target name)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_precompile_headers(${target} REUSE_FROM ${name})
    # ccache needs it.
    target_compile_options(${target} PRIVATE -fpch-preprocess)
  endif()
endfunction()
