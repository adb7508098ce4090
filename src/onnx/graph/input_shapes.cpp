#include "onnx/graph/input_shapes.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "onnx/builder/value.hpp"
#include "onnx2expr/tensor_functions.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {
namespace {

using Declared = std::vector<load::DeclaredSize>;

std::string to_string(const Declared& shape) {
  std::string sizes;
  for (const auto& [size, symbol] : shape) {
    const std::string open = symbol.empty() ? "?" : symbol;
    sizes += text("{}{}", sizes.empty() ? "" : ",", size ? std::to_string(*size) : open);
  }
  return text("[{}]", sizes);
}

template <class Map>
void check_input_names(const load::Graph& graph, const Map& by_input, std::string_view option) {
  std::unordered_set<std::string_view> known;
  for (const load::ValueInfo& input : graph.inputs) known.insert(input.name);
  for (const auto& [name, value] : by_input) {
    if (known.contains(name)) continue;
    fail(ErrorKind::BadOption, "{} names the input '{}', but the model's inputs are {}", option, name,
         names_to_choose(name, names_of(graph.inputs)));
  }
}

void check_options(const load::Graph& graph, const ModelOptions& options) {
  check_input_names(graph, options.shapes, "--shape");
  check_input_names(graph, options.pins, "--pin");
  check_input_names(graph, options.inputs, "--input");
  check_input_names(graph, options.features, "--features");
  std::set<std::string> symbols;
  for (const load::ValueInfo& input : graph.inputs) {
    const std::size_t sources = options.pins.count(input.name) + options.inputs.count(input.name) +
                                options.features.count(input.name);
    if (sources > 1) {
      fail(ErrorKind::BadOption, "input '{}' has more than one of --pin, --input and --features; give one",
           input.name);
    }
    for (const load::DeclaredSize& size : input.shape.value_or(Declared())) {
      if (!size.symbol.empty()) symbols.insert(size.symbol);
    }
  }
  for (const auto& [symbol, size] : options.dims) {
    if (size < 0) fail(ErrorKind::BadOption, "--dim {}={}: a size cannot be negative", symbol, size);
    if (symbols.contains(symbol)) continue;
    fail(ErrorKind::BadOption, "--dim names '{}', but the symbolic dimensions of the model's inputs are {}",
         symbol, names_to_choose(symbol, {symbols.begin(), symbols.end()}));
  }
}

void check_whole_pin(const load::ValueInfo& input, const Tensor& pin, const Tensor& cells) {
  const bool is_float = is_floating(pin.element_type());
  for (std::int64_t offset = 0; offset < pin.size(); ++offset) {
    const double number = pin.at(offset);
    const bool is_large = std::fabs(number) >= kExactInDouble;
    // Past 2^53, equal doubles prove nothing.
    const bool has_changed =
        cells.at(offset) != number ||
        (is_large && !is_float && cells.cells<std::uint64_t>()[offset] != pin.cells<std::uint64_t>()[offset]);
    if (has_changed) {
      fail(ErrorKind::BadOption, "--pin gives {} for input '{}', which its type {} cannot hold", number,
           input.name, to_string(cells.element_type()));
    }
    if (is_large && is_float) {
      fail(ErrorKind::BadOption,
           "--pin gives about {} for the {} input '{}', but a floating-point number past 2^53 has lost its "
           "low "
           "bits. Write every value as an integer, or give a file of {} values",
           number, to_string(cells.element_type()), input.name, to_string(cells.element_type()));
    }
  }
}

Tensor converted_pin(const load::ValueInfo& input, ElementType type, const Tensor& pin, const Shape& shape) {
  if ((type == ElementType::String) != (pin.element_type() == ElementType::String)) {
    fail(ErrorKind::BadOption, "--pin gives {} values for the {} input '{}'", to_string(pin.element_type()),
         to_string(type), input.name);
  }
  Tensor cells = pin.cast(type);
  if (type != pin.element_type() && !is_floating(type)) check_whole_pin(input, pin, cells);
  const std::int64_t count = cell_count(shape);
  if (cells.size() == count) return cells.reshaped(shape);
  if (cells.size() != 1 || type == ElementType::String) {
    fail(ErrorKind::BadOption, "--pin gives {} values for input '{}', but its shape {} needs {}",
         cells.size(), input.name, onnx2expr::to_string(shape), count);
  }
  return full(shape, cells.reshaped({}));
}

/// Gathers sizes from the options, the surest first.
class Resolver {
 public:
  Resolver(const load::Graph& graph, const ModelOptions& options)
      : options_(options), symbols_(options.dims) {
    for (const load::ValueInfo& input : graph.inputs) {
      if (input.element_type) inputs_.push_back(input);
    }
    for (load::ValueInfo& input : inputs_) {
      if (options.shapes.contains(input.name)) impose(input, options.shapes.at(input.name), "--shape");
    }
    for (load::ValueInfo& input : inputs_) learn_from_binding(input);
    for (load::ValueInfo& input : inputs_) {
      if (options.pins.contains(input.name)) learn_from_cells(input, options.pins.at(input.name).shape());
      if (options.features.contains(input.name))
        learn_from_cells(input, {std::ssize(options.features.at(input.name))});
    }
  }

  InputShapes finish() const {
    InputShapes result;
    std::vector<std::string> missing;
    const std::set<std::string> inner = inner_symbols();
    for (const load::ValueInfo& input : inputs_) {
      if (!input.shape) {
        missing.push_back(text("input '{0}' declares no shape: give --shape '{0}=...'", input.name));
        continue;
      }
      Shape& shape = result.shapes[input.name];
      std::set<std::string> needed;
      for (const load::DeclaredSize& declared : *input.shape) {
        const std::string option = declared.symbol.empty() ? text("--shape '{}=...'", input.name)
                                                           : text("--dim '{}=N'", declared.symbol);
        if (!size_of(declared) && shape.empty() && !inner.contains(declared.symbol)) {
          result.assumed_batches[input.name] = option;
        } else if (!size_of(declared)) {
          needed.insert(option);
        }
        shape.push_back(size_of(declared).value_or(1));
      }
      if (needed.empty()) continue;
      missing.push_back(text("input '{}' has shape {}: give{}", input.name, to_string(*input.shape),
                             first_few({needed.begin(), needed.end()}, " ")));
    }
    if (!missing.empty())
      fail(ErrorKind::BadOption,
           "the model leaves sizes open. Fix them, or bind those inputs with --input to mapped tensors, "
           "arrays or weighted sets:{}",
           first_few(missing, "\n  "));
    return result;
  }

 private:
  std::optional<std::int64_t> size_of(const load::DeclaredSize& declared) const {
    const auto known = symbols_.find(declared.symbol);
    return declared.size || known == symbols_.end() ? declared.size : known->second;
  }

  /// Those that some input has after its leading axis.
  std::set<std::string> inner_symbols() const {
    std::set<std::string> symbols;
    for (const load::ValueInfo& input : inputs_) {
      for (std::size_t axis = 1; input.shape && axis < input.shape->size(); ++axis)
        symbols.insert((*input.shape)[axis].symbol);
    }
    symbols.erase("");
    return symbols;
  }

  void learn(load::DeclaredSize& declared, std::int64_t size) {
    if (size_of(declared)) return;
    declared.size = size;
    if (!declared.symbol.empty() && !is_variable(size)) symbols_[declared.symbol] = size;
  }

  void impose(load::ValueInfo& input, const Shape& shape, std::string_view option) {
    Declared& declared = input.shape ? *input.shape : input.shape.emplace(shape.size());
    bool fits = declared.size() == shape.size();
    Declared expected = declared;
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
      expected[axis].size = size_of(declared[axis]);
      fits = (shape[axis] >= 0 || is_variable(shape[axis])) &&
             expected[axis].size.value_or(shape[axis]) == shape[axis];
      learn(declared[axis], shape[axis]);
    }
    if (!fits) {
      fail(ErrorKind::BadOption,
           "{} gives {} for input '{}', but by the model and the other options its shape is {}", option,
           onnx2expr::to_string(shape), input.name, to_string(expected));
    }
  }

  /// As with onnx(), a bound tensor's sizes fill the open ones. It may lack the leading axis.
  void learn_from_binding(load::ValueInfo& input) {
    const std::optional<ir::Type> type = bound_type(input.name, options_);
    if (!type || type->is_scalar()) return;
    const Shape sizes = type->shape();
    Declared& declared = input.shape ? *input.shape : input.shape.emplace(sizes.size());
    if (declared.size() != sizes.size() && declared.size() != sizes.size() + 1) return;
    for (std::size_t back = 1; back <= sizes.size(); ++back)
      learn(declared[declared.size() - back], sizes[sizes.size() - back]);
  }

  /// A flat list of cells gives the size of the last open axis, if at most a batch axis is open beside it.
  void learn_from_cells(load::ValueInfo& input, const Shape& given) {
    if (!input.shape || (given.size() > 1 && given.size() == input.shape->size())) {
      impose(input, given, "--pin");
      return;
    }
    Shape known;
    std::vector<load::DeclaredSize*> open;
    for (load::DeclaredSize& declared : *input.shape) {
      known.push_back(size_of(declared).value_or(1));
      if (!size_of(declared)) open.push_back(&declared);
    }
    if (!open.empty() && open[0] == input.shape->data() && known.size() > 1) open.erase(open.begin());
    if (open.size() == 1 && cell_count(known) > 0) learn(*open[0], cell_count(given) / cell_count(known));
    if (open.empty() && !known.empty() && cell_count(known) > 0 && cell_count(given) > cell_count(known) &&
        options_.pins.contains(input.name)) {
      learn(input.shape->front(), cell_count(given) / cell_count(known));
    }
  }

  const ModelOptions& options_;
  std::map<std::string, std::int64_t> symbols_;
  std::vector<load::ValueInfo> inputs_;
};

}  // namespace

InputShapes resolve_shapes(const load::Graph& graph, const ModelOptions& options) {
  check_options(graph, options);
  InputShapes result = Resolver(graph, options).finish();
  for (const load::ValueInfo& input : graph.inputs) {
    if (!input.element_type) continue;
    const Shape& shape = result.shapes.at(input.name);
    if (variable_axis(shape) >= 0) continue;
    if (cell_count(shape) > limits::kCells) {
      fail(ErrorKind::Limit, "input '{}' of shape {} is past the limit of {} cells. Give it a smaller size",
           input.name, onnx2expr::to_string(shape), limits::kCells);
    }
    if (options.pins.contains(input.name)) {
      result.pins[input.name] = converted_pin(input, *input.element_type, options.pins.at(input.name), shape);
    } else if (cell_count(shape) == 0) {
      result.pins[input.name] = Tensor(*input.element_type, shape);
    }
  }
  return result;
}

std::optional<ir::Type> bound_type(const std::string& input, const ModelOptions& options) {
  const auto binding = options.inputs.find(input);
  if (binding == options.inputs.end() || binding->second.type.empty()) return std::nullopt;
  try {
    return ir::parse_type(binding->second.type);
  } catch (const Error& error) {
    fail(ErrorKind::BadOption, "input '{}' is bound to {} of type {}, but needs a number or a tensor: {}",
         input, binding->second.feature, binding->second.type, error.what());
  }
}

std::string first_few(const std::vector<std::string>& items, std::string_view separator) {
  constexpr std::size_t kListed = 20;
  std::string list;
  for (std::size_t i = 0; i < std::min(items.size(), kListed); ++i) list.append(separator).append(items[i]);
  if (items.size() > kListed) list += text("{}and {} more", separator, items.size() - kListed);
  return list;
}

std::vector<std::string> names_of(const std::vector<load::ValueInfo>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const load::ValueInfo& value : values) names.push_back(value.name);
  return names;
}

}  // namespace onnx2expr::graph
