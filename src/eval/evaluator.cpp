#include "eval/evaluator.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <mutex>
#include <optional>

#include "eval/kernels/convert.hpp"
#include "eval/plan/lower.hpp"
#include "eval/plan/plan.hpp"
#include "ir/definition.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval {
namespace {

/// Sizes of a block of documents. A forest takes 128 at once, and a matrix product 6 rows.
constexpr std::array<std::int64_t, 3> kBlocks{128, 24, 6};
/// A block's values should stay in the second cache, unless the weights, which each block reads, are larger.
constexpr std::size_t kBlockBytes = std::size_t{512} << 10;

/// How many documents the tensor holds; nothing if it is shared by all.
std::optional<std::int64_t> documents_in(const ir::Input& input, const Shape& shape) {
  if (shape == input.shape) return std::nullopt;
  const bool has_batch_axis = !input.shape.empty() && input.shape.front() == 1;
  const auto ends_with = [&](std::ptrdiff_t from) {
    return !shape.empty() &&
           std::equal(shape.begin() + 1, shape.end(), input.shape.begin() + from, input.shape.end());
  };
  if ((ends_with(0) || (has_batch_axis && ends_with(1))) && shape.front() != 1) return shape.front();
  if (without_ones(shape) == without_ones(input.shape)) return std::nullopt;
  fail(ErrorKind::BadData, "input '{}' has shape {}, but the program needs {}, or N documents as {}",
       input.name, to_string(shape), to_string(input.shape),
       has_batch_axis ? "N in place of the leading 1" : "one more leading axis of size N");
}

/// For the types that the kernels do not read.
Tensor as_numbers(const Tensor& tensor) {
  if (tensor.element_type() != ElementType::String) {
    return tensor.cast(byte_size(tensor.element_type()) <= 2 ? ElementType::Float : ElementType::Double);
  }
  Tensor numbers(ElementType::Double, tensor.shape());
  std::ranges::transform(tensor.cells<std::string>(), numbers.mutable_cells<double>().begin(),
                         ir::string_value);
  return numbers;
}

Tensor as_output(const ir::Output& output, const Tensor& numbers) {
  if (output.element_type != ElementType::String) return numbers.cast(output.element_type);
  std::vector<std::string> labels;
  for (const std::int64_t position : numbers.to_int64s()) {
    if (position < 0 || position >= std::ssize(output.labels)) {
      fail(ErrorKind::BadData, "output '{}' names label {}, but has {} labels", output.name, position,
           output.labels.size());
    }
    labels.push_back(output.labels[static_cast<std::size_t>(position)]);
  }
  return Tensor::from_strings(numbers.shape(), std::move(labels));
}

Shape shape_for(const ir::Output& output, std::optional<std::int64_t> documents) {
  Shape shape = output.shape;
  if (documents && shape.empty()) return {*documents};
  if (documents) shape.front() *= *documents;
  return shape;
}

}  // namespace

Tensor evaluate(ir::Expr constant_expression) {
  constant_expression = ir::by_definition(constant_expression);
  const ir::Type& type = constant_expression.type();
  Graph graph(0);
  Forests forests;
  Lowering lowering(graph, forests, {constant_expression});
  const Value value = arrange(graph, lowering.lower(constant_expression), lowering.axes_of(type));
  const ElementType element = ir::element_type(type.cell());
  if (const auto number = graph.number_of(value))
    return Tensor::from_doubles(element, type.shape(), {*number});
  compute_constants(graph, std::span(&value.node, 1));
  const Node& node = graph.node_of(value);
  if (node.cells == type.cell_count()) return node.stored->reshaped(type.shape()).cast(element);
  // A part of a larger tensor is copied, so that the rest can be freed.
  Tensor part(node.type, type.shape());
  const auto first = static_cast<std::size_t>(value.offset) * byte_size(node.type);
  std::ranges::copy(node.stored->bytes().subspan(first, part.bytes().size()), part.mutable_bytes().begin());
  return part.cast(element);
}

/// A plan depends on which inputs are shared, so each is made when a run first needs it.
struct Evaluator::Plans {
  const Plan& find(std::span<const Feed> feeds, std::int64_t block, int threads) {
    for (const auto& plan : made) {
      if (plan->block() == block && std::ranges::equal(plan->feeds(), feeds)) return *plan;
    }
    return *made.emplace_back(
        std::make_unique<Plan>(program, forests, std::vector(feeds.begin(), feeds.end()), block, threads));
  }

  const Plan& best(std::span<const Feed> feeds, std::int64_t documents, int threads) {
    const std::scoped_lock lock(mutex);
    const Plan& single = find(feeds, 1, threads);
    for (const std::int64_t block : kBlocks) {
      if (block > documents) continue;
      const std::size_t bytes = single.live_bytes() * static_cast<std::size_t>(block);
      if (bytes <= kBlockBytes || 2 * bytes <= single.constant_bytes()) return find(feeds, block, threads);
    }
    return single;
  }

  ir::Program program;
  std::mutex mutex;
  Forests forests;
  std::vector<std::unique_ptr<Plan>> made;
};

Evaluator::Evaluator(const ir::Program& program) : plans_(std::make_shared<Plans>()) {
  plans_->program = {
      .pool = program.pool, .inputs = program.inputs, .outputs = program.outputs, .score = program.score};
  plans_->program.replace_values(ir::by_definition);
  for (const ir::Output& output : program.outputs) {
    const std::int64_t cells = output.value ? output.value.type().cell_count() : 0;
    if (cells != cell_count(output.shape)) {
      fail(ErrorKind::BadExpression, "output '{}' has shape {}, but its expression has {} cells", output.name,
           to_string(output.shape), cells);
    }
  }
  if (program.score && !program.score.is_scalar()) {
    fail(ErrorKind::BadExpression, "the score must be a scalar, but is a {}",
         to_string(program.score.type()));
  }
}

Results Evaluator::run(std::span<const Tensor> inputs, int threads) const {
  const ir::Program& program = plans_->program;
  if (inputs.size() != program.inputs.size()) {
    fail(ErrorKind::BadData, "the program has {} inputs, but {} were given", program.inputs.size(),
         inputs.size());
  }
  if (threads < 0)
    fail(ErrorKind::BadOption, "threads is {}; give a count, or 0 for one for each core", threads);

  // A small model runs in less time than a few allocations take.
  std::array<std::byte, 512> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<Feed> feeds(inputs.size(), &memory);
  std::pmr::vector<const std::byte*> cells(inputs.size(), &memory);
  std::vector<Tensor> converted;
  std::optional<std::int64_t> documents;
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    const ir::Input& input = program.inputs[at];
    const Tensor& given = inputs[at];
    const auto count = documents_in(input, given.shape());
    if (count && documents && count != documents) {
      fail(ErrorKind::BadData, "input '{}' holds {} documents, but an earlier input holds {}", input.name,
           *count, *documents);
    }
    if (given.element_type() == ElementType::String && input.element_type != ElementType::String) {
      fail(ErrorKind::BadData, "input '{}' holds strings, but the program needs {}", input.name,
           to_string(input.element_type));
    }
    documents = count ? count : documents;
    const Tensor& numbers =
        ConvertKernel::reads(given.element_type()) ? given : converted.emplace_back(as_numbers(given));
    feeds[at] = {numbers.element_type(), count.has_value()};
    cells[at] = numbers.bytes().data();
  }

  const std::int64_t count = documents.value_or(1);
  const Plan& plan = plans_->best(feeds, count, threads);
  Results results{{}, Tensor(ElementType::Double, {program.score ? count : 0})};
  results.outputs.reserve(program.outputs.size());
  std::pmr::vector<std::byte*> destinations(program.outputs.size() + 1, &memory);
  for (std::size_t at = 0; at < program.outputs.size(); ++at) {
    Tensor& output =
        results.outputs.emplace_back(plan.results()[at].type, shape_for(program.outputs[at], documents));
    destinations[at] = output.mutable_bytes().data();
  }
  destinations.back() = results.scores.mutable_bytes().data();
  if (count > 0) plan.run(cells, destinations, count, threads);
  for (std::size_t at = 0; at < program.outputs.size(); ++at) {
    Tensor& output = results.outputs[at];
    if (output.element_type() != program.outputs[at].element_type)
      output = as_output(program.outputs[at], output);
  }
  return results;
}

}  // namespace onnx2expr::eval
