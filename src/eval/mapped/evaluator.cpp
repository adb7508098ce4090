#include "eval/mapped/evaluator.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "eval/documents.hpp"
#include "eval/kernels/convert.hpp"
#include "eval/mapped/simplify.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval::mapped {
namespace {

using Supply = Bucket::Supply;

/// Documents that are sorted into buckets at one time. Threads take whole slabs, so their number changes no
/// result.
constexpr std::int64_t kSlab = 512;
/// A slab is taken in parts once its steps have made so many rows.
constexpr std::size_t kMostRowsAtOnce = std::size_t{1} << 20;
/// The padded inputs of a batch should still be in the second cache when the kernels read them.
constexpr std::int64_t kBatchBytes = std::int64_t{256} << 10;
constexpr std::size_t kMostBuckets = 128;

void require_rows_of(const ir::Input& input, const Tensor& value) {
  const ir::Type& type = input.features.front().type();
  const std::vector<ir::Dimension>& dimensions = type.mapped_or_indexed_dimensions();
  std::int64_t width = 0;
  std::int64_t cells = 1;
  for (const ir::Dimension& dimension : dimensions) dimension.is_mapped() ? ++width : cells *= dimension.size;
  const std::int64_t rows = value.rank() > 0 ? value.shape().front() : -1;
  const bool has_numbers =
      value.element_type() != ElementType::String && value.element_type() != ElementType::Ragged;
  const bool has_labels =
      std::ssize(value.labels()) == rows * width || (value.labels().empty() && width == 1);
  if (has_numbers && has_labels && value.size() == rows * cells) return;
  fail(ErrorKind::BadData, "input '{}' has a value of {}{} with {} labels, which does not fit {}", input.name,
       to_string(value.element_type()), to_string(value.shape()), value.labels().size(), to_string(type));
}

template <class Cell>
std::span<Cell> cells_in(std::span<std::byte> bytes) {
  return {reinterpret_cast<Cell*>(bytes.data()), bytes.size() / sizeof(Cell)};
}

}  // namespace

struct Evaluator::Workspace {
  /// For each document of a slab in turn, an entry for each step.
  std::vector<const Outcome*> outcomes;
  std::vector<Extent> extents;
  /// Each has the same step every time, and a deque keeps their addresses.
  std::deque<Outcome> own;
  std::vector<Outcome> shared;
  std::vector<std::int64_t> order;
  /// For each supply.
  std::vector<Tensor> buffers;
  std::vector<Tensor> supplied;
};

/// One call of `run`.
class Evaluator::Run {
 public:
  Run(const Evaluator& evaluator, std::span<const Tensor> inputs)
      : evaluator_(evaluator), program_(evaluator.source_.program), steps_(evaluator.source_.steps) {
    per_document_.reserve(inputs.size());
    for (std::size_t at = 0; at < inputs.size(); ++at) {
      per_document_.push_back(count_documents(program_.inputs[at], inputs[at], documents_));
      if (mapped_feature(program_.inputs[at]) || ConvertKernel::reads(inputs[at].element_type())) continue;
      if (converted_.empty()) converted_.assign_range(inputs);
      converted_[at] = as_numbers(inputs[at]);
    }
    inputs_ = converted_.empty() ? inputs : converted_;
    stages_ = steps_.stages(per_document_);
    const std::int64_t count = documents_.value_or(1);
    results_.scores = Tensor(ElementType::Double, {program_.score ? count : 0});
    for (const ir::Output& output : program_.outputs) {
      if (output.value && !output.value.type().is_dense()) {
        results_.outputs.emplace_back(ElementType::Ragged, Shape{count});
      } else {
        const ir::CellType cell = output.value ? ir::decay(output.value.type().cell()) : ir::CellType::Float;
        results_.outputs.emplace_back(element_type(cell), shape_for(output, documents_));
      }
    }
  }

  Results results(int threads) && {
    std::unique_ptr<Workspace> workspace = evaluator_.take_workspace();
    shared_ = evaluator_.source_.constant_outcomes;
    workspace->shared.resize(steps_.size());
    for (StepId step = 0; step < steps_.size(); ++step) {
      if (stages_[step] == Stage::Shared) run_step(step, 0, shared_, workspace->shared[step]);
    }
    const std::int64_t slabs = divide_up(documents_.value_or(1), kSlab);
    if (threads == 1 || slabs <= 1) {
      for (std::int64_t slab = 0; slab < slabs; ++slab) run_slab(slab, *workspace, threads);
    } else {
      spread(slabs, threads, [&](Window some) {
        std::unique_ptr<Workspace> own = evaluator_.take_workspace();
        for (std::int64_t slab = some.begin; slab < some.end; ++slab) run_slab(slab, *own, 1);
        evaluator_.give_back(std::move(own));
      });
    }
    evaluator_.give_back(std::move(workspace));
    for (std::size_t at = 0; at < program_.outputs.size(); ++at) {
      Tensor& output = results_.outputs[at];
      if (output.element_type() != ElementType::Ragged) output = as_output(program_.outputs[at], output);
    }
    return std::move(results_);
  }

 private:
  /// Documents that run together, by how far after `first` they are.
  struct Batch {
    std::int64_t first = 0;
    std::span<const std::int64_t> members;
    Workspace& workspace;
  };

  const Tensor& rows_of(std::size_t input, std::int64_t document) const {
    return inputs_[input].cells<Tensor>()[per_document_[input] ? document : 0];
  }

  std::span<const Outcome*> outcomes_of(Workspace& workspace, std::int64_t member) const {
    return std::span(workspace.outcomes).subspan(member * steps_.size(), steps_.size());
  }

  void run_step(StepId step, std::int64_t document, std::span<const Outcome*> outcomes,
                Outcome& outcome) const {
    const Tensor* rows = nullptr;
    if (steps_[step].kind == Step::Kind::Input) {
      rows = &rows_of(steps_[step].left, document);
      require_rows_of(program_.inputs[steps_[step].left], *rows);
    }
    steps_.run(step, outcomes, rows, outcome);
    outcomes[step] = &outcome;
  }

  void run_slab(std::int64_t slab, Workspace& workspace, int threads) {
    const std::int64_t end = std::min((slab + 1) * kSlab, documents_.value_or(1));
    for (std::int64_t first = slab * kSlab; first < end; first += std::ssize(workspace.order)) {
      run_steps({first, end}, workspace);
      run_buckets(first, workspace, threads);
    }
  }

  /// Takes at least the first of the documents, and lists those that it took in the workspace's `order`.
  void run_steps(Window documents, Workspace& workspace) const {
    const std::size_t entries = (documents.end - documents.begin) * steps_.size();
    workspace.outcomes.resize(entries);
    workspace.extents.resize(entries);
    if (workspace.own.size() < entries) workspace.own.resize(entries);
    workspace.order.clear();
    std::size_t rows = 0;
    for (std::int64_t member = 0; documents.begin + member < documents.end && rows < kMostRowsAtOnce;
         ++member) {
      const std::span outcomes = outcomes_of(workspace, member);
      for (StepId step = 0; step < steps_.size(); ++step) {
        const std::size_t entry = member * steps_.size() + step;
        outcomes[step] = shared_[step];
        if (stages_[step] == Stage::Document) {
          run_step(step, documents.begin + member, outcomes, workspace.own[entry]);
          rows += outcomes[step]->first.size() + outcomes[step]->second.size();
        }
        workspace.extents[entry] = stages_[step] == Stage::Constant
                                       ? exact_extent(*outcomes[step])
                                       : rounded_extent(*outcomes[step], evaluator_.lengths_);
      }
      workspace.order.push_back(member);
    }
  }

  void run_buckets(std::int64_t first, Workspace& workspace, int threads) {
    const auto extents_of = [&](std::int64_t member) {
      return std::span<const Extent>(workspace.extents).subspan(member * steps_.size(), steps_.size());
    };
    if (workspace.order.size() > 1) std::ranges::stable_sort(workspace.order, ByExtents(), extents_of);
    for (std::span<const std::int64_t> rest = workspace.order; !rest.empty();) {
      const std::span<const Extent> extents = extents_of(rest.front());
      const auto differs = [&](std::int64_t member) {
        return !std::ranges::equal(extents_of(member), extents);
      };
      const std::span<const std::int64_t> alike(rest.begin(), std::ranges::find_if(rest, differs));
      run_bucket(*evaluator_.bucket_for(extents), {first, alike, workspace}, threads);
      rest = rest.subspan(alike.size());
    }
  }

  bool is_per_document(const Supply& supply) const {
    return supply.kind == Supply::Kind::Table ? stages_[supply.table.step] == Stage::Document
                                              : per_document_[supply.input];
  }

  void run_bucket(const Bucket& bucket, Batch all, int threads) {
    std::int64_t bytes = 1;
    for (const Supply& supply : bucket.supplies()) {
      if (is_per_document(supply)) bytes += supply.cells * static_cast<std::int64_t>(byte_size(supply.type));
    }
    const auto most = static_cast<std::size_t>(divide_up(kBatchBytes, bytes));
    Workspace& workspace = all.workspace;
    workspace.buffers.resize(std::max(workspace.buffers.size(), bucket.supplies().size()));
    workspace.supplied.resize(bucket.supplies().size());
    for (std::size_t done = 0; done < all.members.size(); done += most) {
      const Batch batch{all.first, all.members.subspan(done, std::min(most, all.members.size() - done)),
                        workspace};
      for (std::size_t at = 0; at < bucket.supplies().size(); ++at) {
        const Supply& supply = bucket.supplies()[at];
        if (done == 0 || is_per_document(supply))
          workspace.supplied[at] = supplied(supply, batch, workspace.buffers[at]);
      }
      store(bucket, bucket.run(workspace.supplied, threads), batch);
    }
  }

  Tensor supplied(const Supply& supply, const Batch& batch, Tensor& buffer) const {
    const bool is_dense = supply.kind == Supply::Kind::Dense;
    const ElementType type = is_dense ? inputs_[supply.input].element_type() : supply.type;
    const std::span members = is_per_document(supply) ? batch.members : batch.members.first(1);
    const Shape shape{std::ssize(members), supply.cells};
    if (is_dense && !is_per_document(supply))
      return Tensor::borrow(type, shape, inputs_[supply.input].bytes().data());

    const std::size_t bytes = supply.cells * byte_size(type);
    if (buffer.bytes().size() < bytes * members.size())
      buffer = Tensor(ElementType::UInt8, {static_cast<std::int64_t>(bytes * members.size())});
    for (std::size_t at = 0; at < members.size(); ++at) {
      const std::span<std::byte> target = buffer.mutable_bytes().subspan(at * bytes, bytes);
      const std::int64_t document = batch.first + members[at];
      if (is_dense) {
        std::ranges::copy(inputs_[supply.input].bytes().subspan(document * bytes, bytes), target.begin());
      } else if (supply.kind == Supply::Kind::Rows) {
        const Tensor& rows = rows_of(supply.input, document);
        const auto end = rows.element_type() == type
                             ? std::ranges::copy(rows.bytes(), target.begin()).out
                             : std::ranges::copy(rows.cast(type).bytes(), target.begin()).out;
        std::fill(end, target.end(), std::byte{0});
      } else if (type == ElementType::Float) {
        fill_table(supply.table, outcomes_of(batch.workspace, members[at]), cells_in<float>(target));
      } else {
        fill_table(supply.table, outcomes_of(batch.workspace, members[at]), cells_in<double>(target));
      }
    }
    return Tensor::borrow(type, shape, buffer.bytes().data());
  }

  void store(const Bucket& bucket, const Results& dense, const Batch& batch) {
    for (std::int64_t at = 0; at < std::ssize(batch.members); ++at) {
      const std::int64_t document = batch.first + batch.members[at];
      // A result that reads nothing of the documents comes once for all.
      const auto row_in = [&](const Tensor& result) { return result.shape().front() == 1 ? 0 : at; };
      if (program_.score)
        results_.scores.mutable_cells<double>()[document] =
            dense.scores.cells<double>()[row_in(dense.scores)];
      for (std::size_t output = 0; output < results_.outputs.size(); ++output) {
        const Tensor& cells = dense.outputs[output];
        Tensor& all = results_.outputs[output];
        if (all.element_type() == ElementType::Ragged) {
          all.mutable_cells<Tensor>()[document] = bucket.mapped_output(
              output, dense, row_in(cells), outcomes_of(batch.workspace, batch.members[at]));
        } else {
          const std::size_t bytes = cells.bytes().size() / cells.shape().front();
          std::ranges::copy(cells.bytes().subspan(row_in(cells) * bytes, bytes),
                            all.mutable_bytes().subspan(document * bytes).begin());
        }
      }
    }
  }

  const Evaluator& evaluator_;
  const ir::Program& program_;
  const Steps& steps_;
  /// All inputs, if the kernels do not read the type of one.
  std::vector<Tensor> converted_;
  std::span<const Tensor> inputs_;
  std::vector<bool> per_document_;
  std::optional<std::int64_t> documents_;
  std::vector<Stage> stages_;
  /// By step; null for those of each document.
  std::vector<const Outcome*> shared_;
  Results results_;
};

Evaluator::Evaluator(ir::Program program) : source_{std::move(program)} {
  source_.program.replace_values(simplified);
  Translation first(source_, {});
  for (const ir::Expr result : source_.program.results()) first.translate(result);

  const Steps& steps = source_.steps;
  const std::vector<Stage> stages = steps.stages(std::vector<bool>(source_.program.inputs.size()));
  constant_outcomes_.resize(steps.size());
  source_.constant_outcomes.resize(steps.size());
  for (StepId step = 0; step < steps.size(); ++step) {
    if (steps[step].kind == Step::Kind::Input &&
        source_.program.inputs[steps[step].left].features.front().uses_document())
      ++lengths_;
    if (stages[step] != Stage::Constant) continue;
    steps.run(step, source_.constant_outcomes, nullptr, constant_outcomes_[step]);
    source_.constant_outcomes[step] = &constant_outcomes_[step];
  }
}

Evaluator::~Evaluator() = default;

Results Evaluator::run(std::span<const Tensor> inputs, int threads) const {
  return Run(*this, inputs).results(threads);
}

std::shared_ptr<const Bucket> Evaluator::bucket_for(std::span<const Extent> extents) const {
  const std::scoped_lock lock(mutex_);
  auto found = buckets_.find(extents);
  if (found == buckets_.end()) {
    if (buckets_.size() == kMostBuckets)
      buckets_.erase(
          std::ranges::min_element(buckets_, {}, [](const auto& entry) { return entry.second.last_use; }));
    found = buckets_
                .emplace(std::vector(extents.begin(), extents.end()),
                         Cached{std::make_shared<const Bucket>(source_, extents)})
                .first;
  }
  found->second.last_use = ++uses_;
  return found->second.bucket;
}

std::unique_ptr<Evaluator::Workspace> Evaluator::take_workspace() const {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return std::make_unique<Workspace>();
  std::unique_ptr<Workspace> workspace = std::move(idle_.back());
  idle_.pop_back();
  return workspace;
}

void Evaluator::give_back(std::unique_ptr<Workspace> workspace) const {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(workspace));
}

}  // namespace onnx2expr::eval::mapped
