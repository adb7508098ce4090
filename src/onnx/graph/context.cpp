#include "onnx/graph/context.hpp"

#include <algorithm>

#include "onnx/builder/rows.hpp"
#include "onnx/builder/wide.hpp"
#include "onnx/graph/lazy_graph.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {

Builder& Context::build() const { return operations_.workspace().builder; }

bool Context::has_input(int position) const {
  return position < input_count() && !node_.inputs[position].empty();
}

bool Context::has_output(int position) const {
  return position < output_count() && !node_.outputs[position].empty();
}

Value Context::optional_input(int position) const {
  return has_input(position) ? operations_.value(node_.inputs[position]) : Value();
}

Value Context::input(int position) const {
  check(has_input(position), "input {} is required, but is omitted", position);
  Value value = optional_input(position);
  check(value.is_tensor(), "input '{}' must be a tensor, but is {}", node_.inputs[position],
        value ? "a sequence" : "an empty optional");
  return value;
}

Values Context::inputs(int first) const {
  Values values;
  for (int position = first; position < input_count(); ++position) values.push_back(input(position));
  return values;
}

Integers Context::input_integers(int position) const {
  const Value list = input(position);
  if (list.size() > limits::kLiteralCells) {
    fail(ErrorKind::Limit, "input '{}' is past the limit of {} numbers. Give the model smaller sizes",
         node_.inputs[position], limits::kLiteralCells);
  }
  return list.constant().to_int64s();
}

Integers Context::input_sizes(int position) const {
  return input(position).is_constant() ? as_fixed_sizes(input_integers(position)) : sizes_in(input(position));
}

Value Context::one_cell(int position) const {
  Value value = input(position);
  check(value.size() == 1, "input '{}' must be one number, but has shape {}", node_.inputs[position],
        to_string(value.shape()));
  return value;
}

std::int64_t Context::input_integer(int position) const {
  return one_cell(position).constant().to_int64s()[0];
}

double Context::input_number(int position) const {
  const Value number = one_cell(position);
  if (!is_held(build().constant(number.constant()))) {
    unsupported("input '{}' is past 2^53, where a double cannot hold it. Use a smaller number",
                node_.inputs[position]);
  }
  return number.constant().at(0);
}

template <class Held>
const Held* Context::find(std::string_view name, std::string_view expected, bool required) const {
  const auto attribute = node_.attributes.find(name);
  if (attribute == node_.attributes.end()) {
    check(!required, "attribute '{}' is required, but is missing", name);
    return nullptr;
  }
  if (const auto* other = std::get_if<load::UnsupportedTensor>(&attribute->second)) {
    unsupported(
        "attribute '{}' has type {}, which Vespa has no cells for. Export the model with a wider type", name,
        other->type_name);
  }
  const Held* held = std::get_if<Held>(&attribute->second);
  if (held == nullptr) invalid("attribute '{}' must be {}", name, expected);
  return held;
}

std::int64_t Context::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  const auto* held = find<std::int64_t>(name, "an integer", !fallback);
  return held != nullptr ? *held : fallback.value_or(0);
}

double Context::number(std::string_view name, std::optional<double> fallback) const {
  const auto* held = find<float>(name, "a float", !fallback);
  return held != nullptr ? *held : fallback.value_or(0);
}

std::string Context::string(std::string_view name, std::optional<std::string_view> fallback) const {
  const auto* held = find<std::string>(name, "a string", !fallback);
  return held != nullptr ? *held : std::string(fallback.value_or(""));
}

std::size_t Context::position_among(std::string_view name,
                                    std::initializer_list<std::string_view> choices) const {
  const std::string value = string(name, *choices.begin());
  const auto* const found = std::ranges::find(choices, value);
  if (found != choices.end()) return found - choices.begin();
  invalid("{} is '{}'; expected one of {}", name, value, quoted_names({choices.begin(), choices.end()}));
}

std::string_view Context::choice(std::string_view name,
                                 std::initializer_list<std::string_view> choices) const {
  return choices.begin()[position_among(name, choices)];
}

template <class Cell>
const std::vector<Cell>& Context::list(std::string_view name, std::string_view expected) const {
  static const std::vector<Cell> kNone;
  const auto* held = find<std::vector<Cell>>(name, expected, false);
  return held != nullptr ? *held : kNone;
}

const Integers& Context::integers(std::string_view name) const {
  return list<std::int64_t>(name, "a list of integers");
}

const std::vector<float>& Context::floats(std::string_view name) const {
  return list<float>(name, "a list of floats");
}

const std::vector<std::string>& Context::strings(std::string_view name) const {
  return list<std::string>(name, "a list of strings");
}

Integers Context::integers(std::string_view name, Integers fallback) const {
  if (has(name)) return integers(name);
  return fallback;
}

const Tensor& Context::tensor(std::string_view name) const { return *find<Tensor>(name, "a tensor", true); }

const load::Graph& Context::graph(std::string_view name) const {
  return **find<std::shared_ptr<const load::Graph>>(name, "a graph", true);
}

std::optional<Integers> Context::integers_or_input(std::string_view name, int position) const {
  if (has_input(position)) return input_integers(position);
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

Values Context::run(const load::Graph& subgraph, const Values& arguments) const {
  return LazyGraph(operations_, node_, subgraph, false).run(arguments);
}

std::pair<Values, Values> Context::run_both(const load::Graph& first, const load::Graph& second) const {
  std::vector<Failure> failures;
  const auto attempt = [&](const load::Graph& subgraph) {
    try {
      return run(subgraph, {});
    } catch (const Failure& failure) {
      failures.push_back(failure);
      return Values();
    }
  };
  std::pair results{attempt(first), attempt(second)};
  if (!failures.empty()) throw operations_.workspace().obstacles.combine(failures);
  return results;
}

Values Context::expand() const {
  Values arguments;
  std::vector<load::ValueInfo> declarations(input_count());
  for (int position = 0; position < input_count(); ++position) {
    arguments.push_back(optional_input(position));
    declarations[position].name = node_.inputs[position];
    const Value& argument = arguments.back();
    if (!argument.is_tensor()) continue;
    declarations[position].element_type = argument.type();
    std::vector<load::DeclaredSize>& shape = declarations[position].shape.emplace();
    for (const std::int64_t size : argument.shape()) shape.push_back({size});
  }
  const std::optional<load::Graph> body = load::function_body(node_, declarations);
  if (!body) invalid("ONNX does not define it for these inputs and attributes at opset {}", opset());
  return LazyGraph(operations_, node_, *body, true).run(arguments);
}

}  // namespace onnx2expr::graph
