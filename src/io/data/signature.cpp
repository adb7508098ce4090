#include "io/data/signature.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <ranges>

#include "io/data/documents.hpp"
#include "io/data/mapped_values.hpp"
#include "ir/query_text.hpp"
#include "ir/walk.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::io {
namespace {

using app::Leaf;

/// "age" for the call "attribute(" in "attribute(age)"; empty for any other text.
std::string argument_of(std::string_view call, std::string_view feature) {
  if (!feature.starts_with(call) || !feature.ends_with(')')) return "";
  const std::string_view argument = feature.substr(call.size(), feature.size() - call.size() - 1);
  return std::string(ir::is_identifier(argument) ? argument : "");
}

/// A schema may still lack a field, and a profile on standard output has no schema at all.
void declare_what_is_read(const RankProfile& profile, app::Scope& scope) {
  const auto add_field = [&](const std::string& name, const std::string& type, bool is_index) {
    scope.more_fields.emplace(
        name, app::Field{.name = name, .type = type, .is_attribute = !is_index, .is_index = is_index});
  };
  // Only what stands in a file counts as declared.
  const auto own_text = std::make_shared<const app::SourceFile>(profile.file);
  const auto add_input = [&](const std::string& name, const std::string& type) {
    if (scope.application == nullptr || !scope.application->query_profiles().inputs.contains(name))
      scope.profile.inputs.emplace(name, app::Value{.name = name, .type = type, .span = {own_text}});
  };
  for (const RankProfile::Source& field : profile.fields) add_field(field.name, field.type, field.is_index);
  for (const RankProfile::Source& input : profile.query_inputs) add_input(input.name, input.type);
  for (const RankProfile::Input& input : profile.inputs) {
    const std::string type =
        input.element_type == ElementType::String && !input.length ? "string" : input.type;
    const bool is_bool = input.element_type == ElementType::Bool && type == "double";
    for (const std::string& feature : input.features) {
      if (const std::string name = argument_of("attribute(", feature); !name.empty())
        add_field(name, is_bool ? "bool" : type, false);
      if (const std::string name = argument_of("query(", feature); !name.empty() && type != "double")
        add_input(name, type);
    }
  }
}

bool holds_text(const Leaf& leaf) {
  if (leaf.kind == Leaf::Kind::Query) return leaf.input.type == "string";
  return leaf.kind == Leaf::Kind::Attribute && leaf.output == Leaf::Output::Value &&
         leaf.field.holds_strings();
}

Shape shape_of(const ir::Type& type) {
  return type.is_dense() ? type.shape() : shape_of_rows(type, kVariableSize);
}

/// Looks through the steps that leave all cells as they are, and in their order.
ir::Expr without_reshaping(ir::Expr value) {
  const auto keeps_cells = [](ir::Expr step) {
    if (step.operands().empty() || step.uses_mapped()) return false;
    if (step[0].type().cell_count() != step.type().cell_count()) return false;
    if (step.is(ir::Kind::Rename)) {
      ir::Names names;
      for (const auto& [dimension, name] : std::views::zip(step[0].type().dimensions(), step.names())) {
        if (dimension.size > 1) names.push_back(name);
      }
      return std::ranges::is_sorted(names);
    }
    if (step.is(ir::Kind::CellCast)) return ir::decay(step.type().cell()) == step.type().cell();
    if (step.is(ir::BinaryOp::Mul)) return step[1].is_fill() && step[1][0].is_number(1);
    return step.is(ir::Aggregator::Sum) || step.is(ir::Kind::Literal);
  };
  while (keeps_cells(value)) value = value[0];
  return value;
}

}  // namespace

ElementType cells_for(const ir::Type& type) { return ir::element_type(ir::decay(type.cell())); }

Tensor zeros_of(const ir::Type& type) {
  if (!type.is_dense()) return Tensor::from_tensors({no_rows(type)});
  Tensor zeros(cells_for(type), type.shape());
  std::ranges::fill(zeros.mutable_bytes(), std::byte{0});
  return zeros;
}

RankProfile::Input input_of(const Leaf& leaf) {
  const ir::Type& type = leaf.node.type();
  RankProfile::Input input{.onnx = leaf.node.name(),
                           .features = {leaf.node.name()},
                           .type = to_string(type),
                           .element_type = holds_text(leaf) ? ElementType::String : cells_for(type),
                           .shape = shape_of(type)};
  // A list then gives the values of the field, as it does in a feed.
  if (!leaf.label_dimension.empty() && type.axis_of(leaf.label_dimension) == 0) {
    input.element_type = leaf.field.holds_strings() ? ElementType::String : ElementType::Int64;
    input.length = {.reads_labels = true};
  }
  return input;
}

ir::Input numeric_input_of(const Leaf& leaf) {
  const ir::Type& type = leaf.node.type();
  return {.name = leaf.node.name(),
          .element_type = cells_for(type),
          .shape = shape_of(type),
          .features = {leaf.node},
          .length = input_of(leaf).length};
}

Signature::Signature(const RankProfile& profile, app::Scope scope)
    : inputs_(profile.inputs),
      own_inputs_(profile.inputs.size()),
      onnx_inputs_(profile.onnx_inputs),
      masks_(profile.masks),
      has_score_(!profile.score.empty()),
      document_type_(profile.stateless ? "" : profile.schema) {
  for (const RankProfile::Output& output : profile.outputs) output_cells_ += cell_count(output.shape);
  declare_what_is_read(profile, scope);
  fields_.insert_range(std::views::keys(scope.more_fields));
  if (scope.application != nullptr) {
    schemas_.insert_range(scope.application->schema_names());
    fields_.insert_range(std::views::keys(scope.application->schema(scope.schema).fields));
  }
  app::Resolver resolver(*formulas_.pool, std::move(scope));
  for (const RankProfile::Input& input : profile.inputs) {
    for (const std::string& feature : input.features) trace(feature, input.type, resolver);
  }
  ragged_ = RaggedInputs(inputs_);
  std::vector<ir::Expr> roots;
  for (const ir::Output& formula : formulas_.outputs) roots.push_back(formula.value);
  add_strings(roots);
  if (!roots.empty()) evaluator_.emplace(formulas_);
}

void Signature::trace(const std::string& feature, const std::string& type, app::Resolver& resolver) {
  const auto [entry, is_new] = origins_.try_emplace(feature);
  if (!is_new) return;
  Origin& origin = entry->second;
  ir::Expr value;
  try {
    value = resolver.expression(feature);
  } catch (const Error& error) {
    origin.obstacle = error.what();
    return;
  }
  if (value.type() != ir::parse_type(type)) {
    origin.obstacle = text("it is a {} in the application, but the model was compiled for a {}",
                           to_string(value.type()), type);
  } else if (value.is(ir::Kind::Feature) && value.name() == feature) {
    origin.leaf = *resolver.leaf(value);
  } else {
    origin.formula = formulas_.outputs.size();
    const ir::Type& result = value.type();
    formulas_.outputs.emplace_back(feature, cells_for(result),
                                   result.is_dense() ? Shape{result.cell_count()} : shape_of(result), value);
    for (const Leaf* leaf : resolver.leaves(std::span(&value, 1)))
      origin.operands.push_back(input_for(*leaf));
  }
}

std::size_t Signature::input_for(const Leaf& leaf) {
  const auto [entry, is_new] = leaf_inputs_.emplace(leaf.node.name(), inputs_.size());
  if (is_new) {
    inputs_.push_back(input_of(leaf));
    formulas_.inputs.push_back(numeric_input_of(leaf));
    origins_[leaf.node.name()] = {.leaf = leaf};
    if (leaf.reads_field()) fields_.insert(leaf.field.name);
  }
  return entry->second;
}

void Signature::add_strings(std::span<const ir::Expr> roots) {
  for (const ir::Expr node : ir::postorder(roots)) {
    if (node.is(ir::Kind::String) && !std::isnan(node.number())) strings_.emplace(node.number(), node.name());
  }
}

void Signature::mark_stored(std::span<const RankProfile::Stored> fields) {
  for (const RankProfile::Stored& field : fields) {
    if (const auto origin = origins_.find(text("attribute({})", field.field)); origin != origins_.end())
      origin->second.is_stored = true;
  }
}

void Signature::add_vocabularies(std::span<const ir::Input> inputs) {
  for (const ir::Input& input : inputs) {
    if (input.element_type != ElementType::String || input.length) continue;
    for (const Tensor& keys : input.vocabularies) {
      if (keys.element_type() != ElementType::String) continue;
      for (const std::string& key : keys.cells<std::string>()) {
        if (const double hash = ir::string_value(key); !std::isnan(hash)) strings_.emplace(hash, key);
      }
    }
  }
}

void Signature::add_functions_of(const ir::Program& program) {
  std::unordered_multimap<ir::Expr, std::pair<std::size_t, std::string>> places;
  for (std::size_t input = 0; input < program.inputs.size(); ++input) {
    for (const auto& [node, name] : std::views::zip(program.inputs[input].features, inputs_[input].features))
      places.emplace(node, std::pair(input, name));
  }
  if (std::ranges::contains(program.inputs, ElementType::String, &ir::Input::element_type)) {
    add_strings(program.functions | std::views::transform(&ir::Function::value) |
                std::ranges::to<std::vector>());
  }
  for (const auto& [name, function] : program.functions) {
    const ir::Expr value = without_reshaping(function);
    const auto [first, end] = places.equal_range(value.is(ir::Kind::Literal) ? value[0] : value);
    for (const auto& [feature, place] : std::ranges::subrange(first, end)) {
      if (!value.is(ir::Kind::Literal)) {
        functions_.emplace(place, name);
      } else if (std::ranges::equal(value.operands(), program.inputs[place.first].features)) {
        functions_.emplace(std::pair(place.first, ""), name);
      }
    }
  }
}

std::vector<std::string> Signature::functions_for(std::size_t input, const std::string& feature) const {
  const auto [first, end] = functions_.equal_range({input, feature});
  return std::ranges::to<std::vector>(std::views::values(std::ranges::subrange(first, end)));
}

Tensor Signature::as_numbers(const Tensor& values, std::span<const std::string> features) const {
  if (values.element_type() != ElementType::String) return values;
  Tensor numbers(ElementType::Double, values.shape());
  const std::span<const std::string> strings = values.cells<std::string>();
  for (std::size_t first = 0; first < features.size(); ++first) {
    const std::optional<Leaf>& leaf = origin(features[first]).leaf;
    const auto number = leaf && leaf->kind == Leaf::Kind::Query ? ir::value_in_query : ir::string_value;
    for (std::size_t cell = first; cell < strings.size(); cell += features.size())
      numbers.mutable_cells<double>()[cell] = number(strings[cell]);
  }
  return numbers;
}

std::vector<Tensor> Signature::compute(std::span<const Tensor> leaves, int threads) const {
  std::vector<Tensor> shaped;
  for (const auto& [input, values] : std::views::zip(formulas_.inputs, leaves)) {
    if (values.element_type() == ElementType::Ragged) {
      shaped.push_back(values.reshaped({values.size()}));
      continue;
    }
    Shape shape = input.shape;
    if (const std::int64_t documents = values.size() / cell_count(shape); documents > 1)
      shape.insert(shape.begin(), documents);
    shaped.push_back(values.reshaped(shape));
  }
  return evaluator_ ? evaluator_->run(shaped, threads).outputs : std::vector<Tensor>();
}

}  // namespace onnx2expr::io
