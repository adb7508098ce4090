#pragma once

#include <map>
#include <optional>
#include <string>

#include "arguments.hpp"
#include "onnx2expr/migrate.hpp"
#include "onnx2expr/onnx2expr.hpp"

/// Turns the words of a command line into the library's options.
namespace onnx2expr::cli {

/// Splits each "NAME=VALUE". `option` and `form` are for the message.
std::map<std::string, std::string> assignments(const Texts& texts, std::string_view option,
                                               std::string_view form);

/// From each "NAME=N".
std::map<std::string, std::int64_t> sizes_by_name(const Texts& texts, const char* option);

/// None if `--phase` is not given.
std::optional<Phase> chosen_phase(const Arguments& arguments);
/// Without a package.
CompileOptions compile_options(const Arguments& arguments);
PackageOptions package_options(const Arguments& arguments);
MigrateOptions migrate_options(const Arguments& arguments);
DataOptions data_options(const Arguments& arguments);

}  // namespace onnx2expr::cli
