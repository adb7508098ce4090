#include <algorithm>
#include <filesystem>

#include "api/memory.hpp"
#include "api/recall.hpp"
#include "api/state.hpp"
#include "io/data/data.hpp"
#include "io/transaction.hpp"
#include "onnx/load/trainers/booster.hpp"
#include "tensor/fail.hpp"
#include "verify/variants.hpp"
#include "verify/verifier.hpp"

namespace onnx2expr {
namespace {

constexpr std::int64_t kKeptDocuments = 4096;

void require_unused(const std::string& directory) {
  std::error_code error;
  if (std::filesystem::exists(directory, error) && !std::filesystem::is_empty(directory, error)) {
    fail(ErrorKind::BadOption, "{} is not empty; give a new folder for the reproducer", directory);
  }
}

/// ONNX Runtime reads the model's own file. If that is no longer what was compiled, it gets our graph.
/// So it does if there are several variable lengths, which the file may call by one symbol.
std::shared_ptr<const load::Model> model_for_reference(const Compilation& stages) {
  const auto is_variable = [](const ir::Input& input) { return variable_axis(input.shape) >= 0; };
  if (stamp_of(stages.model->path) == stages.file_stamp &&
      std::ranges::count_if(stages.lowered.program.inputs, is_variable) < 2) {
    return stages.model;
  }
  return std::make_shared<load::Model>(verify::model_of(stages.model->graph));
}

}  // namespace

Report Program::State::verify(const VerifyOptions& options, NamedTensors* first_documents) const {
  const Compilation& stages = require_compilation("verify");
  const DataOptions& data = options.data;
  const bool is_seeded = options.inputs.empty() && !options.table && data.paths.empty();
  if (is_seeded && !(data.expect.empty() && data.query.empty() && !data.has_query_body()))
    fail(ErrorKind::BadOption, "expected scores and query values go with documents; give the data too");
  if (!options.reproducer.empty()) require_unused(options.reproducer);
  const Shipped& written = shipped();
  const std::scoped_lock lock(compilation_mutex);
  const std::shared_ptr<const load::Model> model = model_for_reference(stages);
  verify::Verifier verifier({.model = model.get(),
                             .lowered = &stages.lowered,
                             .shipped = &written.program,
                             .evaluator = &written.evaluator,
                             .target = stages.options.model.optimize ? stages.engine.get() : nullptr});
  if (options.trainer && data.expect.empty()) verifier.consult(*options.trainer);
  const auto add = [&](const io::Rows& rows) {
    verifier.add(rows);
    if (first_documents != nullptr && first_documents->empty())
      *first_documents = verify::as_given(written.program, rows.documents, kKeptDocuments);
  };
  if (is_seeded) verifier.add_samples(options.seed);
  if (!options.inputs.empty()) add(io::rows_from(signature(), options.inputs, data, io::Values::OfModel));
  if (options.table) add(io::rows_of_table(signature(), *options.table, data, io::Values::OfModel));
  if (!data.paths.empty()) {
    io::Signature with_keys = signature();
    with_keys.add_vocabularies(stages.lowered.program.inputs);
    io::read_data(with_keys, data, io::Values::OfModel, 0, add);
  }
  Report report = verifier.finish(!options.reproducer.empty());
  if (stages.model->booster)
    report.reference +=
        text(" (running the {} model as onnx2expr reads it)", stages.model->booster->trainer());
  if (report.fault && !options.reproducer.empty())
    io::write_files(options.reproducer, report.fault->reproducer);
  return report;
}

Report Program::verify(const VerifyOptions& options) const {
  return within_memory("verification", [&] {
    const RankProfile& written = profile();
    if (state_->compilation || !written.recipe || written.recipe->file.empty())
      return state_->verify(options);
    // What the package holds is compared with the model that it came from.
    const Program source = source_of(written, state_->directory);
    State both;
    both.profile = written;
    both.compilation = source.state_->compilation;
    both.set_shipped(state_->shipped().program);
    both.set_signature(state_->signature());
    return both.verify(options);
  });
}

}  // namespace onnx2expr
