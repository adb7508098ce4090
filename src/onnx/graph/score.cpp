#include "onnx/graph/score.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "onnx/graph/input_shapes.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {
namespace {

constexpr std::int64_t kMaxListedCells = 10;

bool is_numeric(const ir::Output& output) {
  return output.value && output.element_type != ElementType::String;
}

bool has_classes(const ir::Output& output) {
  return is_numeric(output) && std::ssize(output.labels) == cell_count(output.shape);
}

std::optional<std::int64_t> offset_for(std::string_view selector, const ir::Output& output) {
  const std::int64_t count = cell_count(output.shape);
  if (selector.empty()) {
    if (count == 1) return 0;
    return has_classes(output) && count == 2 ? std::optional(1) : std::nullopt;
  }
  const std::string_view key = selector.substr(1);
  std::int64_t offset = -1;
  if (selector[0] != '=') {
    offset = parse_all<std::int64_t>(key).value_or(-1);
  } else if (has_classes(output)) {
    offset = std::ranges::find(output.labels, key) - output.labels.begin();
  }
  return offset >= 0 && offset < count ? std::optional(offset) : std::nullopt;
}

}  // namespace

const std::string& scored_output(const std::string& score, const load::Graph& graph) {
  const std::string* longest = nullptr;
  for (const load::ValueInfo& output : graph.outputs) {
    const std::string& name = output.name;
    const bool fits = score == name || score.starts_with(name + ":") || score.starts_with(name + "=");
    if (fits && (longest == nullptr || name.size() > longest->size())) longest = &name;
  }
  if (longest == nullptr)
    fail(ErrorKind::BadOption, "--score names '{}', but the model's outputs are {}", score,
         names_to_choose(score.substr(0, score.find_first_of(":=")), names_of(graph.outputs)));
  return *longest;
}

ScoreCell chosen_score(const std::string& score, const std::string& output_name,
                       const std::vector<ir::Output>& outputs) {
  const auto output = std::ranges::find(outputs, output_name, &ir::Output::name);
  if (!is_numeric(*output)) {
    fail(ErrorKind::BadOption, "--score names '{}', which holds no number. The choices are {}", score,
         quoted_names(score_choices(outputs)));
  }
  const std::optional<std::int64_t> offset =
      offset_for(std::string_view(score).substr(output_name.size()), *output);
  if (!offset) {
    fail(ErrorKind::BadOption,
         "--score '{}' does not name one cell of output '{}', which has shape {}. The choices are {}", score,
         output_name, to_string(output->shape), names_to_choose(score, score_choices({*output})));
  }
  return {static_cast<std::size_t>(output - outputs.begin()), *offset};
}

std::optional<ScoreCell> implied_score(const std::vector<ir::Output>& outputs) {
  if (outputs.size() == 1 && is_numeric(outputs[0]) && cell_count(outputs[0].shape) == 1)
    return ScoreCell{0, 0};
  const auto classes = std::ranges::find_if(outputs, has_classes);
  if (std::ranges::count_if(outputs, has_classes) != 1 || classes->labels.size() != 2) return std::nullopt;
  // Any other output must be the predicted label.
  const auto is_rival = [](const ir::Output& output) {
    return is_floating(output.element_type) && !has_classes(output);
  };
  if (std::ranges::any_of(outputs, is_rival)) return std::nullopt;
  return ScoreCell{static_cast<std::size_t>(classes - outputs.begin()), 1};
}

std::vector<std::string> score_choices(const std::vector<ir::Output>& outputs) {
  std::vector<std::string> choices;
  for (const ir::Output& output : outputs) {
    if (!is_numeric(output)) continue;
    const std::int64_t count = cell_count(output.shape);
    if (count == 1) {
      choices.push_back(output.name);
    } else if (has_classes(output)) {
      for (const std::string& label : output.labels) choices.push_back(text("{}={}", output.name, label));
    } else if (count <= kMaxListedCells) {
      for (std::int64_t offset = 0; offset < count; ++offset)
        choices.push_back(text("{}:{}", output.name, offset));
    } else {
      choices.push_back(text("{}:<0 to {}>", output.name, count - 1));
    }
  }
  return choices;
}

ir::Expr cell_of(const ir::Output& output, std::int64_t offset) {
  ir::Address address;
  std::int64_t stride = output.value.type().cell_count();
  for (const ir::Dimension& dimension : output.value.type().dimensions()) {
    stride /= dimension.size;
    const std::int64_t index = offset / stride % dimension.size;
    address.emplace_back(dimension.name, output.value.pool().number(static_cast<double>(index)));
  }
  return ir::peek(output.value, address);
}

}  // namespace onnx2expr::graph
