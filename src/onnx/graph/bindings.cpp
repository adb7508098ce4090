#include "onnx/graph/bindings.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <unordered_map>

#include "ir/walk.hpp"
#include "ir/words.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/graph/domains.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {
namespace {

using ir::CellType;

/// Beside the reserved names: those that Vespa cannot parse in `attribute(..)`, and the score's in a result.
constexpr std::array<std::string_view, 6> kAwkwardFields{"constant", "false", "relevance",
                                                         "tensor",   "true",  "unpack_bits"};

/// Legal field names that differ from each other in more than case.
class FieldNames {
 public:
  void reserve(std::string_view feature) {
    if (feature.starts_with("attribute(")) claim(std::string(feature.substr(10, feature.find(')') - 10)));
  }

  std::string attribute_for(const std::string& input) {
    std::string stem = input;
    std::ranges::replace_if(stem, std::not_fn(ir::is_word_letter), '_');
    if (stem.empty() || stem[0] == '_' || ir::is_digit(stem[0])) stem = "input_" + stem;
    if (ir::is_reserved_field_name(stem) || std::ranges::contains(kAwkwardFields, lower_case(stem)))
      stem += '_';
    std::string name = stem;
    int& last_number = last_numbers_.try_emplace(lower_case(stem), 1).first->second;
    while (!claim(name)) name = text("{}_{}", stem, ++last_number);
    return text("attribute({})", name);
  }

 private:
  bool claim(const std::string& name) { return taken_.insert(lower_case(name)).second; }

  std::set<std::string> taken_;
  std::map<std::string, int> last_numbers_;
};

/// Every integer up to this size fits.
double capacity(CellType cell) {
  switch (cell) {
    case CellType::Int8: return 127;
    case CellType::BFloat16: return 256;
    case CellType::Float: return kExactInFloat;
    default: return kInfinity;
  }
}

void check_bound_cells(const ir::Input& input, const std::string& feature, const ir::Type& type) {
  if (!is_floating(input.element_type) || type.cell() != CellType::Int8) return;
  fail(ErrorKind::BadOption,
       "input '{}' is {}, but the int8 cells of {} would cut off its fractions. Use float or bfloat16 "
       "cells; for values that are whole numbers, bind a function that applies cell_cast",
       input.name, to_string(input.element_type), feature);
}

void check_bound_type(const ir::Input& input, const Binding& binding, const ir::Type& type) {
  const Shape sizes = without_ones(type.shape());
  if (sizes != without_ones(input.shape) && sizes != Shape{cell_count(input.shape)}) {
    fail(ErrorKind::BadOption,
         "input '{}' has shape {}, but is bound to {} of type {}. Its dimensions, sorted by name, must have "
         "those sizes{}",
         input.name, to_string(input.shape), binding.feature, to_string(type),
         type.is_scalar()
             ? ". What no schema or profile here declares counts as a number: compile into your application "
               "with -o DIR --schema NAME, or give the type as in --input 'INPUT=f:tensor<float>(x[384])'"
             : "");
  }
  if (input.element_type == ElementType::String && !type.is_scalar()) {
    fail(ErrorKind::BadOption,
         "input '{}' holds strings, which the tensor {} cannot. Give one string feature for each cell with "
         "--features",
         input.name, binding.feature);
  }
  check_bound_cells(input, binding.feature, type);
}

std::vector<Expr> features_for(const ir::Input& input, const ModelOptions& options,
                               const ir::Declarations& declarations, FieldNames& fields, ir::Pool& pool) {
  const auto bound = [&](const std::string& name, const ir::Type& type) {
    const auto found = declarations.find(name);
    return found == declarations.end() ? pool.feature(name, type)
                                       : pool.feature(name, type, found->second.uses_document);
  };
  const std::int64_t count = cell_count(input.shape);
  std::vector<Expr> features;
  if (const auto columns = options.features.find(input.name); columns != options.features.end()) {
    if (std::ssize(columns->second) != count) {
      fail(ErrorKind::BadOption, "--features gives {} features for input '{}', but its shape {} needs {}",
           columns->second.size(), input.name, to_string(input.shape), count);
    }
    for (const std::string& column : columns->second) features.push_back(bound(column, {}));
    return features;
  }
  const auto binding = options.inputs.find(input.name);
  const bool is_bound = binding != options.inputs.end();
  const bool is_string = input.element_type == ElementType::String;
  if (!is_bound && is_string && count > 1) {
    if (count > limits::kUnrolledNodes)
      fail(ErrorKind::Limit, "input '{}' is past the limit of {} strings. Give it a smaller size", input.name,
           limits::kUnrolledNodes);
    for (std::int64_t cell = 0; cell < count; ++cell)
      features.push_back(pool.feature(fields.attribute_for(text("{}_{}", input.name, cell)), {}));
    return features;
  }
  const ir::Type own =
      count == 1 ? ir::Type() : ir::Type::positional(vespa_cells(input.element_type), input.shape);
  Binding chosen = is_bound ? binding->second : Binding();
  if (chosen.feature.empty()) chosen.feature = fields.attribute_for(input.name);
  if (chosen.type.empty() && declarations.contains(chosen.feature))
    chosen.type = declarations.at(chosen.feature).type;
  const ir::Type type = bound_type(input.name, {.inputs = {{input.name, chosen}}}).value_or(own);
  if (is_bound || type != own) check_bound_type(input, chosen, type);
  return {bound(chosen.feature, type)};
}

Value value_of(const ir::Input& input, Builder& builder) {
  const Expr feature = input.features[0];
  const Range range = input_range(input.element_type);
  if (feature.is_scalar()) return builder.from_cells(input.element_type, input.shape, input.features, range);
  const ir::Names axes = ir::Type::positional(CellType::Float, feature.type().shape()).names();
  return reshape(builder.wrap(input.element_type, ir::rename_all(feature, axes), range), input.shape);
}

void check_distinct_features(const std::vector<ir::Input>& inputs) {
  std::map<std::string_view, std::string_view> users;
  for (const ir::Input& input : inputs) {
    for (const Expr feature : input.features) {
      const auto [user, is_new] = users.try_emplace(feature.name(), input.name);
      if (is_new || input.length) continue;
      fail(ErrorKind::BadOption,
           "{} feeds both input '{}' and input '{}'. If that is meant, bind one of the two to a function "
           "that returns it",
           feature.name(), user->second, input.name);
    }
  }
}

/// Gives each vocabulary to the inputs that its encoder reads, strings to strings and numbers to numbers.
void share_vocabularies(std::vector<ir::Input>& inputs, const Builder& builder) {
  std::unordered_multimap<Expr, ir::Input*> owners;
  for (ir::Input& input : inputs) {
    for (const Expr feature : input.features) owners.emplace(feature, &input);
  }
  for (const auto& [expression, keys] : builder.vocabularies()) {
    std::set<ir::Input*> readers;
    for (const Expr node : ir::postorder({&expression, 1}, &Expr::uses_features)) {
      for (auto [owner, end] = owners.equal_range(node); owner != end; ++owner) readers.insert(owner->second);
    }
    for (ir::Input* input : readers) {
      if ((input->element_type == ElementType::String) == (keys.element_type() == ElementType::String))
        input->vocabularies.push_back(keys);
    }
  }
}

}  // namespace

CellType vespa_cells(ElementType type) {
  if (type == ElementType::Int8) return CellType::Int8;
  return type == ElementType::BFloat16 ? CellType::BFloat16 : cell_type(type, Range::of(type));
}

void bind_inputs(const load::Graph& graph, const ModelOptions& options, const InputShapes& shapes,
                 const ir::Declarations& declarations, RowInputs& rows, LazyGraph& operations) {
  Workspace& workspace = operations.workspace();
  FieldNames fields;
  for (const auto& [name, binding] : options.inputs) fields.reserve(binding.feature);
  for (const auto& [name, columns] : options.features) {
    for (const std::string& column : columns) fields.reserve(column);
  }
  for (const load::ValueInfo& declared : graph.inputs) {
    if (!declared.element_type) {
      const std::string message = text(
          "input '{}' has type {}, which Vespa cannot supply. Export the model with a plain tensor of 8-bit "
          "integers or wider there",
          declared.name, declared.type_name);
      operations.bind(declared.name, {.failure = workspace.obstacles.add(ErrorKind::Unsupported, message)});
    } else if (const auto pin = shapes.pins.find(declared.name); pin != shapes.pins.end()) {
      operations.bind(declared.name, {workspace.builder.constant(pin->second)});
    } else if (rows.is_mask(declared.name)) {
      operations.bind(declared.name, {rows.bind_mask(declared.name, *declared.element_type)});
    } else {
      ir::Input& input = workspace.program.inputs.emplace_back(declared.name, *declared.element_type,
                                                               shapes.shapes.at(declared.name));
      if (rows.has_rows(input.name)) {
        operations.bind(declared.name, {rows.bind_rows(input)});
        check_bound_cells(input, input.features[0].name(), input.features[0].type());
        continue;
      }
      input.features = features_for(input, options, declarations, fields, workspace.builder.pool());
      operations.bind(declared.name, {value_of(input, workspace.builder)});
    }
  }
  check_distinct_features(workspace.program.inputs);
}

void check_input_values(Workspace& workspace, std::span<const Expr> roots) {
  std::vector<ir::Input>& inputs = workspace.program.inputs;
  const std::vector<Domain> domains = input_domains(inputs, roots, workspace.builder);
  share_vocabularies(inputs, workspace.builder);
  std::vector<std::string> rounded;
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    ir::Input& input = inputs[position];
    const Domain& domain = domains[position];
    const Expr feature = input.features[0];
    const CellType cell = feature.type().cell();
    input.valid = domain.valid;
    if (input.element_type == ElementType::Double && cell != CellType::Double) {
      rounded.push_back(text("input '{}' is double, but {} has {} cells, which round its values", input.name,
                             feature.name(), to_string(cell)));
    }
    if (!is_integer(input.element_type)) continue;
    const double needed = std::min(domain.significant, Range::of(input.element_type).magnitude());
    if (needed > capacity(cell) && input.element_type != ElementType::Int8) {
      fail(ErrorKind::BadOption,
           "input '{}' is {}, but the {} cells of {} change integers above {}, and nothing in the model "
           "keeps its values that low. Use {} cells",
           input.name, to_string(input.element_type), to_string(cell), feature.name(), capacity(cell),
           needed > kExactInFloat ? "double" : "float");
    }
  }
  if (!rounded.empty()) workspace.notes.push_back(first_few(rounded, "; ").substr(2));
}

}  // namespace onnx2expr::graph
