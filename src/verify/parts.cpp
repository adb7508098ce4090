#include "verify/parts.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <ranges>

#include "onnx/load/file.hpp"
#include "tensor/context.hpp"
#include "verify/compare.hpp"
#include "verify/reference.hpp"
#include "verify/runner/messages.hpp"
#include "verify/sample.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::verify {
namespace {

using runner::Rewrites;

constexpr std::int64_t kTrialDocuments = 4;
/// Verification has the last word, so a trial leaves room for the rounding of both sides.
constexpr double kTrialMargin = 10;
/// A last bit can move a quantized value by a whole step.
constexpr double kQuantizedTolerance = 0.05;

std::vector<std::string> result_names(const ir::Call& call) {
  return {std::from_range, call.results | std::views::transform(&ir::Call::Port::name)};
}

Tensor filled(ElementType type, const Shape& shape, double value) {
  return Tensor::from_doubles(type, shape, std::vector(static_cast<std::size_t>(cell_count(shape)), value));
}

/// A part in ONNX Runtime, with the conversions that Vespa makes on the way in and out.
class LoadedPart {
 public:
  LoadedPart(ir::Call call, Rewrites rewrites)
      : call_(std::move(call)), runtime_(call_.model, result_names(call_), rewrites) {
    for (const load::ValueInfo& value : runtime_.describe()) types_[value.name] = value.element_type.value();
    for (const ir::Call::Port& argument : call_.arguments) {
      if (!types_.contains(argument.name))
        fail(ErrorKind::BadData, "its file has no input {:?}", argument.name);
    }
  }

  /// Each argument and result has a leading axis of documents.
  std::vector<Outcome> run(std::span<const Tensor> arguments, std::int64_t documents) const {
    std::vector<NamedTensors> inputs(static_cast<std::size_t>(documents));
    for (const auto& [port, all] : std::views::zip(call_.arguments, arguments)) {
      const Tensor converted = all.cast(types_.at(port.name));
      const ir::Type& type = port.value.type();
      for (const auto [document, named] : std::views::enumerate(inputs))
        named[port.name] = io::cells_from(converted, document * type.cell_count(), type.shape());
    }
    std::vector<Outcome> outcomes = runtime_.run_each(inputs);
    for (Outcome& outcome : outcomes) {
      for (const auto& [port, value] : std::views::zip(call_.results, outcome.outputs)) {
        if (value.shape() != port.value.type().shape())
          outcome.failure = text("output {:?} has shape {}", port.name, to_string(value.shape()));
      }
    }
    return outcomes;
  }

 private:
  ir::Call call_;
  OnnxRuntime runtime_;
  std::map<std::string, ElementType> types_;
};

std::vector<Tensor> stacked_results(const ir::Call& call, std::span<const Outcome> outcomes,
                                    double if_rejected) {
  std::vector<Tensor> results;
  for (const auto [position, port] : std::views::enumerate(call.results)) {
    const ir::Type& type = port.value.type();
    const ElementType cells = ir::element_type(type.cell());
    Tensor& all = results.emplace_back(cells, Shape{std::ssize(outcomes), type.cell_count()});
    for (const auto [document, outcome] : std::views::enumerate(outcomes)) {
      if (outcome.is_fatal) fail(ErrorKind::Unsupported, "{}: {}", port.value.name(), outcome.failure);
      const Tensor one = outcome.failure.empty() ? outcome.outputs[position].cast(cells)
                                                 : filled(cells, type.shape(), if_rejected);
      io::copy_cells(one, all, document * type.cell_count());
    }
  }
  return results;
}

std::optional<Shape> fixed_shape(const load::ValueInfo& value) {
  if (!value.shape) return std::nullopt;
  Shape shape;
  for (const load::DeclaredSize& declared : *value.shape) {
    if (!declared.size) return std::nullopt;
    shape.push_back(*declared.size);
  }
  return shape;
}

/// Like Vespa, we run the model to learn the shape of an output that cannot be inferred. It must be the same
/// for zeros as for other values.
void probe_outputs(const load::Graph& graph, const std::shared_ptr<const std::string>& bytes,
                   graph::Descriptions& known) {
  std::vector<std::string> open;
  for (const load::ValueInfo& output : graph.outputs) {
    if (known.contains(output.name) && !known[output.name].shape) open.push_back(output.name);
  }
  const auto is_fixed = [](const load::ValueInfo& input) {
    return fixed_shape(input) && input.element_type != ElementType::String;
  };
  if (open.empty() || !std::ranges::all_of(graph.inputs, is_fixed)) return;
  std::vector<NamedTensors> documents(3);
  for (const load::ValueInfo& input : graph.inputs) {
    const Shape shape = fixed_shape(input).value();
    for (const auto [variety, document] : std::views::enumerate(documents)) {
      std::vector<double> cells(static_cast<std::size_t>(cell_count(shape)));
      for (const auto [position, cell] : std::views::enumerate(cells))
        cell = static_cast<double>((position + 1) % (variety + 1));
      document[input.name] = Tensor::from_doubles(input.element_type.value(), shape, cells);
    }
  }
  const std::vector<Outcome> outcomes = OnnxRuntime(bytes, open, Rewrites::None).run_each(documents);
  if (!outcomes.front().failure.empty()) return;
  for (const auto [position, name] : std::views::enumerate(open)) {
    const Shape& shape = outcomes.front().outputs[position].shape();
    const auto is_alike = [&](const Outcome& other) {
      return !other.failure.empty() || other.outputs[position].shape() == shape;
    };
    if (std::ranges::all_of(outcomes, is_alike)) known[name].shape = shape;
  }
}

bool quantizes(const load::Node& node) {
  return node.op_type.contains("Quantize") || !load::byte_weights_of(node).empty();
}

}  // namespace

eval::CallLoader part_loader(bool is_in_container) {
  return [is_in_container](const ir::Call& call) -> eval::Callee {
    struct Lazy {
      std::once_flag once;
      std::optional<LoadedPart> part;
    };
    return [call, is_in_container, lazy = std::make_shared<Lazy>()](std::span<const Tensor> arguments,
                                                                    std::int64_t documents) {
      std::call_once(lazy->once, [&] {
        in_context(call.results.front().value.name(), [&] { lazy->part.emplace(call, Rewrites::All); });
      });
      return stacked_results(call, lazy->part.value().run(arguments, documents), is_in_container ? NAN : 0);
    };
  };
}

graph::Descriptions describe(const load::Graph& graph) {
  load::Graph exposed = graph;
  exposed.outputs.clear();
  for (const load::Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) exposed.outputs.push_back({.name = name});
    }
  }
  const auto bytes = std::make_shared<const std::string>(load::serialize(exposed));
  graph::Descriptions known;
  for (const load::ValueInfo& value : OnnxRuntime(bytes, {}, Rewrites::Basic).describe())
    known[value.name] = {value.element_type.value(), fixed_shape(value)};
  probe_outputs(graph, bytes, known);
  return known;
}

void require_dry_runs(const ir::Program& program) {
  for (const ir::Call& call : program.calls) {
    std::vector<Tensor> zeros;
    for (const ir::Call::Port& argument : call.arguments)
      zeros.push_back(filled(ElementType::Float, argument.value.type().shape(), 0));
    for (const Rewrites rewrites : {Rewrites::None, Rewrites::All}) {
      const std::string failure = LoadedPart(call, rewrites).run(zeros, 1).front().failure;
      if (!failure.empty())
        fail(ErrorKind::Unsupported, "Vespa tries each model on zeros, and there it fails: {}", failure);
    }
  }
}

bool agree(const ir::Program& with_parts, const ir::Program& other, const load::Graph& graph) {
  const io::Documents documents = sample_documents(other, kTrialDocuments, 0);
  const auto columns = [&](const ir::Program& program) {
    return columns_of(program, evaluate(program, eval::Evaluator(program, part_loader(true)), documents));
  };
  const Tolerance tolerance{any_node(graph, quantizes) ? kQuantizedTolerance
                                                       : kTrialMargin * relative_tolerance(graph)};
  const Columns actual = columns(with_parts);
  const Columns expected = columns(other);
  for (std::size_t column = 0; column < expected.size(); ++column) {
    // A label turns on the last bit of its scores.
    if (column < other.outputs.size() && !is_floating(other.outputs[column].element_type)) continue;
    double size = 0;
    for (const double value : expected[column])
      size = std::isfinite(value) ? std::max(size, std::fabs(value)) : size;
    // A NaN may stand for a document that is not valid for the model.
    const auto is_close = [&](double left, double right) {
      return std::isnan(left) || tolerance.allows(left, right, size);
    };
    if (!std::ranges::equal(actual[column], expected[column], is_close)) return false;
  }
  return true;
}

}  // namespace onnx2expr::verify
