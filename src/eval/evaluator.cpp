#include "eval/evaluator.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <mutex>
#include <optional>

#include "eval/branches.hpp"
#include "eval/calls.hpp"
#include "eval/documents.hpp"
#include "eval/kernels/convert.hpp"
#include "eval/mapped/evaluator.hpp"
#include "eval/plan/lower.hpp"
#include "eval/plan/plan.hpp"
#include "ir/definition.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval {
namespace {

/// Sizes of a block of documents. A forest takes 128 at once, and a matrix product 6 rows.
constexpr std::array<std::int64_t, 3> kBlocks{128, 24, 6};
/// A block's values should stay in the second cache, unless the weights, which each block reads, are larger.
constexpr std::size_t kBlockBytes = std::size_t{512} << 10;

bool uses_mapped(const ir::Program& program) {
  const auto is_mapped = [](const ir::Input& input) { return static_cast<bool>(mapped_feature(input)); };
  return std::ranges::any_of(program.results(), &ir::Expr::uses_mapped) ||
         std::ranges::any_of(program.inputs, is_mapped);
}

Tensor evaluate_mapped(ir::Expr value) {
  const ir::Type& type = value.type();
  const ElementType element = ir::element_type(type.cell());
  const ir::Program program{.outputs = {{"", element, type.is_dense() ? type.shape() : Shape(), value}}};
  Tensor result = mapped::Evaluator(program).run({}, 0).outputs.front();
  if (type.is_dense()) return result;
  const Tensor& rows = result.cells<Tensor>().front();
  return rows.cast(element).labelled_as(rows);
}

}  // namespace

Tensor evaluate(ir::Expr constant_expression) {
  if (constant_expression.uses_mapped()) return evaluate_mapped(constant_expression);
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
  /// If one of these is set, it does all the work.
  std::optional<Calls> with_calls;
  std::optional<Branches> by_branch;
  std::optional<mapped::Evaluator> with_labels;
};

Evaluator::Evaluator(const ir::Program& program, const CallLoader& loader)
    : plans_(std::make_shared<Plans>()) {
  plans_->program = {
      .pool = program.pool, .inputs = program.inputs, .outputs = program.outputs, .score = program.score};
  if (!program.calls.empty()) {
    plans_->with_calls.emplace(program, loader);
    return;
  }
  plans_->program.replace_values(ir::by_definition);
  for (const ir::Output& output : program.outputs) {
    if (output.value && !output.value.type().is_dense()) continue;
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
  plans_->by_branch = Branches::of(plans_->program);
  if (!plans_->by_branch && uses_mapped(plans_->program)) plans_->with_labels.emplace(plans_->program);
}

Results Evaluator::run(std::span<const Tensor> inputs, int threads) const {
  const ir::Program& program = plans_->program;
  if (inputs.size() != program.inputs.size()) {
    fail(ErrorKind::BadData, "the program has {} inputs, but {} were given", program.inputs.size(),
         inputs.size());
  }
  if (threads < 0)
    fail(ErrorKind::BadOption, "threads is {}; give a count, or 0 for one for each core", threads);
  if (plans_->with_calls) return plans_->with_calls->run(inputs, threads);
  if (plans_->by_branch) return plans_->by_branch->run(inputs, threads);
  if (plans_->with_labels) return plans_->with_labels->run(inputs, threads);

  // A small model runs in less time than a few allocations take.
  std::array<std::byte, 512> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<Feed> feeds(inputs.size(), &memory);
  std::pmr::vector<const std::byte*> cells(inputs.size(), &memory);
  std::vector<Tensor> converted;
  std::optional<std::int64_t> documents;
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    const Tensor& given = inputs[at];
    const bool per_document = count_documents(program.inputs[at], given, documents);
    const Tensor& numbers =
        ConvertKernel::reads(given.element_type()) ? given : converted.emplace_back(as_numbers(given));
    feeds[at] = {numbers.element_type(), per_document};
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
