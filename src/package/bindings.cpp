#include "package/bindings.hpp"

#include <algorithm>
#include <utility>

#include "app/rank_features.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::package {
namespace {

/// Every value of the input fits a field of this type. A float gets a double: Vespa rounds a fed decimal
/// straight to a float field, which at a tie gives another float than rounding the double that was written.
std::string field_type_for(ElementType type) {
  switch (type) {
    case ElementType::String: return "string";
    case ElementType::Bool: return "bool";
    default: return is_floating(type) ? "double" : "long";
  }
}

/// "tags" for "attribute(tags)"; empty for any other text.
std::string whole_attribute_in(std::string_view feature) {
  const std::optional<vespa::Reference> reference = vespa::reference_in(feature);
  const bool is_whole = reference && reference->name == "attribute" && reference->arguments.size() == 1 &&
                        reference->output.empty();
  return is_whole ? std::string(trimmed(reference->arguments[0])) : "";
}

class Typer {
 public:
  Typer(const ModelOptions& options, const Application& application, app::Scope scope)
      : application_(application),
        bound_{.options = options},
        resolver_(pool_, with_given_types(std::move(scope))) {}

  Bindings run() && {
    if (application_.files) {
      for (const auto& [name, field] : application_.files->schema(application_.schema).fields) {
        const bool is_number =
            field.collection() == app::Collection::Single && !field.type.starts_with("tensor");
        bound_.declared[text("attribute({})", name)] = {is_number ? "double" : field.type};
      }
    }
    for (auto& [input, binding] : bound_.options.inputs) type_input(input, binding);
    for (auto& [input, columns] : bound_.options.features) {
      for (std::string& column : columns) type_column(input, column);
    }
    return std::move(bound_);
  }

 private:
  app::Scope with_given_types(app::Scope scope) const {
    for (const auto& [input, binding] : bound_.options.inputs) {
      if (!binding.type.empty() && !ir::is_collection(binding.type))
        declare_source(ir::unwrapped(binding.feature).inner, binding.type, ElementType::Float, scope);
    }
    return scope;
  }

  /// Whether the binding is a whole array or weighted set, which no expression can read as it is.
  bool type_collection(const std::string& input, Binding& binding) const {
    const std::string name = whole_attribute_in(binding.feature);
    const auto* fields =
        application_.files ? &application_.files->schema(application_.schema).fields : nullptr;
    if (fields != nullptr && fields->contains(name) &&
        fields->at(name).collection() != app::Collection::Single &&
        (binding.type.empty() || ir::is_collection(binding.type))) {
      binding.type = fields->at(name).type;
    }
    if (ir::is_collection(binding.type) && name.empty())
      fail(ErrorKind::BadOption, "input {:?} is bound to {:?}, but only an attribute can be of type {}",
           input, binding.feature, binding.type);
    return ir::is_collection(binding.type);
  }

  void type_input(const std::string& input, Binding& binding) {
    const auto [wrapper, inner] = ir::unwrapped(binding.feature);
    const std::string word = binding.feature.substr(0, binding.feature.find('('));
    // A function of the user's goes before our word.
    if (wrapper != ir::Wrapper::None && application_.inherited.functions.contains(word)) {
      binding.feature = text("({})", binding.feature);
    } else if (wrapper != ir::Wrapper::None) {
      if (wrapper == ir::Wrapper::Mask || wrapper == ir::Wrapper::Padding) return;
      binding.feature = inner;
      type_input(input, binding);
      binding.feature = text("{}({})", word, binding.feature);
      return;
    }
    if (type_collection(input, binding)) return;
    const bool has_type = !binding.type.empty();
    if (binding.feature.empty() || (has_type && is_undefined_name(binding.feature, application_))) return;
    const ir::Expr value = resolve_binding(resolver_, input, binding.feature, has_type);
    if (!value) return;
    const app::Leaf* leaf = resolver_.leaf(value);
    const std::optional<vespa::Reference> reference = vespa::reference_in(binding.feature);
    const bool is_open = leaf != nullptr && !leaf->is_declared && leaf->key.empty() && reference &&
                         reference->output.empty() &&
                         (reference->name == "attribute" || reference->name == "query");
    if (!has_type && !is_open) binding.type = to_string(value.type());
    declare(binding.feature, value, binding.type);
  }

  void type_column(const std::string& input, std::string& column) {
    ir::Expr value;
    try {
      // With no application in sight, the user's word that a column is a number must do.
      value = resolve_binding(resolver_, input, column, !application_.files);
    } catch (const Error& error) {
      // It may read another input's field, whose type only the model tells. It is read again with that.
      if (error.kind() == ErrorKind::BadExpression) return;
      throw;
    }
    if (!value) return;
    if (!value.is_scalar()) {
      fail(
          ErrorKind::BadOption,
          "each of --features is one number for input '{}', but {} is a {}. Bind a whole tensor with --input",
          input, column, to_string(value.type()));
    }
    declare(column, value, "double");
  }

  void declare(std::string& feature, ir::Expr value, const std::string& type) {
    // Deployment pastes these into our text, where they may group otherwise or cancel a product. As an
    // expression, the name gets a function of its own.
    const auto function = application_.inherited.functions.find(feature);
    const bool is_inline = function != application_.inherited.functions.end() && function->second.is_inline;
    if (vespa::is_feature_name(feature) && (is_inline ? !value.is(ir::Kind::Feature) : value.is_number(0)))
      feature = text("({})", feature);
    bound_.declared.emplace(feature, ir::Declared{type, value.uses_document()});
  }

  const Application& application_;
  Bindings bound_;
  ir::Pool pool_;
  app::Resolver resolver_;
};

}  // namespace

Bindings type_bindings(const ModelOptions& options, const ProfileOptions& profile,
                       const std::optional<PackageOptions>& package,
                       const app::FindOnnxOutput& find_onnx_output) {
  if (profile.stateless) return {.options = options};
  const Application application = package ? read_application(profile, *package, profile_name(profile))
                                          : Application{.unseen_parents = profile.inherits};
  // Whether the profile ranks in the first phase is known only once the model is lowered.
  app::Scope scope = application.scope(std::max(profile.phase, Phase::Second));
  scope.find_onnx_output = find_onnx_output;
  return Typer(options, application, std::move(scope)).run();
}

void declare_source(const std::string& feature, const std::string& type, ElementType element,
                    app::Scope& scope) {
  const std::optional<vespa::Reference> reference = vespa::reference_in(feature);
  if (!reference || reference->arguments.empty() || !reference->output.empty()) return;
  const std::string name(reference->arguments[0]);
  if (reference->name == "query") {
    if (scope.application != nullptr && scope.application->query_profiles().inputs.contains(name)) return;
    scope.profile.inputs.emplace(name, app::Value{name, element == ElementType::String ? "string" : type});
  } else if (reference->name == "tensorFromLabelsWithOffset" || reference->name == "tensorFromWeightedSet") {
    const std::string field = whole_attribute_in(name);
    // The input that gets the keys tells their type, and not the one that gets the weights.
    if (field.empty() || is_floating(element)) return;
    const std::string collection =
        text("{}<{}>", reference->name.ends_with("Set") ? "weightedset" : "array", field_type_for(element));
    scope.more_fields.emplace(field, app::Field{.name = field, .type = collection, .is_attribute = true});
  } else if (reference->name == "attribute") {
    std::string field_type = type == "double" ? field_type_for(element) : type;
    if (reference->arguments.size() > 1) {
      if (!parse_all<unsigned>(reference->arguments[1])) return;
      // Vespa has no attribute that is an array of bool.
      field_type = text("array<{}>", field_type == "bool" ? "byte" : field_type);
    }
    scope.more_fields.emplace(name, app::Field{.name = name, .type = field_type, .is_attribute = true});
  }
}

bool is_undefined_name(const std::string& feature, const Application& application) {
  const std::optional<vespa::Reference> reference = vespa::reference_in(feature);
  if (!reference || !reference->output.empty()) return false;
  const app::Profile& profile = application.inherited;
  const std::string name(reference->arguments.empty() ? reference->name : reference->arguments[0]);
  if (reference->name == "constant") return !profile.constants.contains(name);
  const bool is_function = reference->arguments.empty() || reference->name == "rankingExpression";
  return is_function && !profile.functions.contains(name) && !profile.constants.contains(name) &&
         app::rank_feature_named(name) == nullptr;
}

ir::Expr resolve_binding(app::Resolver& resolver, const std::string& input, const std::string& feature,
                         bool has_type) try {
  return resolver.expression(feature);
} catch (const Error& error) {
  if (has_type && error.kind() == ErrorKind::Unsupported) return {};
  fail(error.kind(), "input {:?} is bound to {:?}: {}", input, feature, error.what());
}

}  // namespace onnx2expr::package
