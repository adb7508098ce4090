#pragma once

#include <optional>
#include <string>

#include "ir/declared.hpp"
#include "onnx2expr/options.hpp"
#include "package/application.hpp"

namespace onnx2expr::package {

struct Bindings {
  /// With a type for each bound input, unless it reads a field or a query input that is yet to be declared.
  ModelOptions options;
  /// Each binding, and each field of the schema as an attribute.
  ir::Declarations declared;
};

/// Reads `--input` and `--features` as expressions in the application, or in none if there is no package.
Bindings type_bindings(const ModelOptions& options, const ProfileOptions& profile,
                       const std::optional<PackageOptions>& package,
                       const app::FindOnnxOutput& find_onnx_output = {});

/// If the feature is one `attribute(..)` or `query(..)` that nothing declares, adds a declaration that holds
/// values of this Vespa type and element type.
void declare_source(const std::string& feature, const std::string& type, ElementType element,
                    app::Scope& scope);

/// Whether the feature names a function or a constant that the profile does not inherit.
bool is_undefined_name(const std::string& feature, const Application& application);

/// Errors name the input. With `has_type`, a feature whose type we cannot tell gives an empty Expr.
ir::Expr resolve_binding(app::Resolver& resolver, const std::string& input, const std::string& feature,
                         bool has_type);

}  // namespace onnx2expr::package
