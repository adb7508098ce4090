#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/content.hpp"

/// Reading an application's folder. A `path` is relative to `directory`, and may not lead out of it.
namespace onnx2expr::io {

std::string path_in(const std::string& directory, std::string_view path);

/// True for anything by that name, even a broken link.
bool exists_in(const std::string& directory, std::string_view path);
Content content_in(const std::string& directory, std::string_view path);
std::string read_from(const std::string& directory, std::string_view path);

/// The paths of the files at any depth under `folder` that end in `extension`, sorted.
std::vector<std::string> list_files(const std::string& directory, const std::string& folder,
                                    std::string_view extension);

/// A file's name without its folder and its last extension.
std::string stem_of(std::string_view path);

}  // namespace onnx2expr::io
