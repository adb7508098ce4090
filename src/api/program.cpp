#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <ranges>
#include <utility>

#include "api/memory.hpp"
#include "api/state.hpp"
#include "io/data/data.hpp"
#include "io/transaction.hpp"
#include "ir/storable.hpp"
#include "onnx/load/file.hpp"
#include "package/manifest.hpp"
#include "package/read_back.hpp"
#include "tensor/context.hpp"
#include "tensor/fail.hpp"
#include "verify/parts.hpp"
#include "verify/sample.hpp"

namespace onnx2expr {
namespace {

/// The first phase turns a score that is not finite into the lowest one. The container does the same to a NaN
/// that the second phase sends it.
Results as_returned(const RankProfile& profile, eval::Results results) {
  if (profile.phase != Phase::Global && !profile.stateless && !profile.functions_only) {
    for (double& score : results.scores.mutable_cells<double>()) {
      if (std::isnan(score) || (std::isinf(score) && profile.phase == Phase::First))
        score = -std::numeric_limits<double>::infinity();
    }
  }
  return {std::move(results.outputs), std::move(results.scores)};
}

Results evaluate_rows(const Program::State& state, const io::Rows& rows, int threads) {
  const io::Documents& documents = rows.documents;
  const ir::Program& program = state.shipped().program;
  eval::Results results = verify::evaluate(program, state.shipped().evaluator, documents, threads);
  for (std::size_t output = 0; output < program.outputs.size(); ++output) {
    Tensor& values = results.outputs[output];
    values = values.reshaped(io::batched(documents.count, program.outputs[output].shape));
  }
  return as_returned(state.profile, std::move(results));
}

bool is_ragged(const RankProfile::Input& input) { return variable_axis(input.shape) >= 0; }

/// The tensors in the order of the inputs, if they are one document just as the model takes it. Matching and
/// converting them in general takes longer than a small model does.
std::optional<std::vector<Tensor>> as_one_document(const RankProfile& profile, const NamedTensors& named,
                                                   const NamedTensors& query) {
  if (named.empty() || named.size() + query.size() != profile.inputs.size()) return std::nullopt;
  bool has_nameless = named.size() == 1 && named.contains("");
  const auto find = [&](const std::string& name) -> const Tensor* {
    if (const auto found = named.find(name); found != named.end()) return &found->second;
    if (const auto found = query.find(name); found != query.end()) return &found->second;
    return std::exchange(has_nameless, false) ? &named.begin()->second : nullptr;
  };
  std::vector<Tensor> tensors;
  tensors.reserve(profile.inputs.size());
  for (const RankProfile::Input& input : profile.inputs) {
    const Tensor* found = find(input.onnx);
    if (found == nullptr || found->element_type() != input.element_type || found->shape() != input.shape)
      return std::nullopt;
    tensors.push_back(*found);
  }
  return tensors;
}

/// What is left at its default stays as it was planned.
bool asks_for(const PackageOptions& asked, const PackageOptions& planned) {
  return asked.directory == planned.directory && (asked.schema.empty() || asked.schema == planned.schema) &&
         (asked.constants == ConstantFormat::Json || asked.constants == planned.constants) &&
         (asked.forget.empty() || asked.forget == planned.forget);
}

}  // namespace

Program::State::Shipped::Shipped(ir::Program text, const RankProfile& profile)
    : written(std::move(text)),
      program(ir::without_stored(written)),
      evaluator(program, verify::part_loader(profile.phase == Phase::Global)) {}

const Program::State::Shipped& Program::State::shipped() const {
  std::call_once(shipped_once_,
                 [&] { shipped_ = std::make_unique<Shipped>(package::read_back(profile), profile); });
  return *shipped_;
}

void Program::State::set_shipped(const ir::Program& program) {
  std::call_once(shipped_once_, [&] { shipped_ = std::make_unique<Shipped>(program, profile); });
}

const Compilation& Program::State::require_compilation(std::string_view action) const {
  if (!compilation)
    fail(ErrorKind::BadOption, "a package does not hold its ONNX model; to {} it, compile the model", action);
  return *compilation;
}

Program::Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const RankProfile& Program::profile() const { return state_->profile; }
const std::vector<std::string>& Program::notes() const { return state_->notes; }
const std::vector<std::string>& Program::input_files() const { return state_->run.inputs; }
const std::optional<Report>& Program::verification() const { return state_->verification; }

std::vector<std::string> Program::write(const PackageOptions& package,
                                        const std::string& manifest_path) const {
  return within_memory("writing the package", [&] {
    const Compilation& stages = state_->require_compilation("write");
    package::Run run = state_->run;
    run.manifest_copy = manifest_path;
    const std::optional<PackageOptions>& planned = stages.options.package;
    if (planned && asks_for(package, *planned)) return package::write_package(state_->profile, *planned, run);
    // The application's types and the constants' format change the text, so it is made and verified anew.
    CompileOptions options = stages.options;
    options.package = package;
    const Program placed =
        compile_model(stages.model, stages.file_stamp, profile().recipe.value().checksum, options);
    std::vector<std::string> further = placed.notes();
    std::erase_if(further, [&](const std::string& note) { return std::ranges::contains(notes(), note); });
    further.append_range(package::write_package(
        placed.profile(), placed.state_->require_compilation("write").options.package.value(), run));
    return further;
  });
}

void Program::write_manifest(const std::string& path) const {
  within_memory("writing the manifest", [&] {
    io::Transaction transaction(input_files());
    transaction.put_named(path, io::content_of(state_->profile.manifest()), package::starts_like_manifest);
    transaction.commit();
  });
}

Results Program::evaluate(std::span<const Tensor> inputs, int threads) const {
  return within_memory("evaluation", [&]() -> Results {
    io::require_exact_integers(profile(), inputs);
    // A query's strings may be numbers to Vespa.
    std::vector<Tensor> numbers;
    for (std::size_t input = 0; input < std::min(inputs.size(), profile().inputs.size()); ++input) {
      if (profile().inputs[input].element_type != ElementType::String || is_ragged(profile().inputs[input]))
        continue;
      if (numbers.empty()) numbers.assign_range(inputs);
      numbers[input] = state_->signature().as_numbers(inputs[input], profile().inputs[input].features);
    }
    if (inputs.size() == profile().inputs.size() && std::ranges::any_of(profile().inputs, is_ragged)) {
      if (numbers.empty()) numbers.assign_range(inputs);
      const io::RaggedInputs& ragged = state_->signature().ragged();
      for (std::size_t position = 0; position < inputs.size(); ++position) {
        if (const io::RaggedInput* input = ragged.find(position))
          numbers[position] =
              in_context(text("'{}'", input->name), [&] { return input->features_of(inputs[position]); });
      }
      ragged.join(numbers);
    }
    return as_returned(profile(),
                       state_->shipped().evaluator.run(numbers.empty() ? inputs : numbers, threads));
  });
}

Results Program::evaluate(const NamedTensors& inputs, int threads) const {
  return evaluate(inputs, DataOptions(), threads);
}

Results Program::evaluate(const NamedTensors& inputs, const DataOptions& options, int threads) const {
  return within_memory("evaluation", [&]() -> Results {
    if (options.columns.empty() && !options.has_query_body()) {
      if (const auto document = as_one_document(profile(), inputs, options.query))
        return evaluate(*document, threads);
    }
    return evaluate_rows(*state_, io::rows_from(state_->signature(), inputs, options, io::Values::OfVespa),
                         threads);
  });
}

Results Program::evaluate_table(const Table& table, const DataOptions& options, int threads) const {
  return within_memory("evaluation", [&] {
    return evaluate_rows(*state_, io::rows_of_table(state_->signature(), table, options, io::Values::OfVespa),
                         threads);
  });
}

void Program::evaluate(const DataOptions& data, const std::function<void(const Block&)>& take,
                       int threads) const {
  within_memory("evaluation", [&] {
    const bool reads_stored = state_->as_fed && std::ranges::all_of(data.paths, io::is_json_file);
    const State& state = reads_stored ? *state_->as_fed : *state_;
    io::read_data(state.signature(), data, io::Values::OfVespa, threads, [&](const io::Rows& rows) {
      take({rows.documents.count, evaluate_rows(state, rows, threads), rows.ids});
    });
  });
}

NamedTensors Program::sample_inputs(std::int64_t documents, std::uint64_t seed) const {
  return within_memory("sampling the inputs", [&] {
    ir::Program program = state_->shipped().program;
    if (state_->compilation) {
      for (auto [input, plain] : std::views::zip(program.inputs, state_->compilation->lowered.program.inputs))
        input.vocabularies = plain.vocabularies;
    }
    return verify::as_given(program, verify::sample_documents(program, documents, seed), documents);
  });
}

Block joined(const RankProfile& profile, std::span<const Block> blocks) {
  return within_memory("joining the results", [&] {
    Block all;
    const bool has_ids = std::ranges::any_of(blocks, [](const Block& block) { return !block.ids.empty(); });
    for (const Block& block : blocks) {
      all.documents += block.documents;
      all.ids.append_range(block.ids);
      if (has_ids) all.ids.resize(static_cast<std::size_t>(all.documents));
    }
    const auto join = [&](Tensor whole, const auto& part_of) {
      std::int64_t filled = 0;
      for (const Block& block : blocks) {
        io::copy_cells(part_of(block.results), whole, filled);
        filled += part_of(block.results).size();
      }
      return whole;
    };
    for (std::size_t position = 0; position < profile.outputs.size(); ++position) {
      const RankProfile::Output& output = profile.outputs[position];
      all.results.outputs.push_back(join({output.element_type, io::batched(all.documents, output.shape)},
                                         [&](const Results& results) { return results.outputs[position]; }));
    }
    all.results.scores = join({ElementType::Double, {profile.score.empty() ? 0 : all.documents}},
                              [](const Results& results) { return results.scores; });
    return all;
  });
}

void save_outputs(const RankProfile& profile, std::span<const Block> blocks, const std::string& directory,
                  const std::vector<std::string>& inputs) {
  within_memory("saving the outputs", [&] {
    if (profile.outputs.empty())
      fail(ErrorKind::BadOption, "'{}' is scored as a rank profile, which has no outputs to save",
           profile.name);
    const std::vector<Tensor> outputs = joined(profile, blocks).results.outputs;
    std::map<std::string, std::string> files;
    for (std::size_t position = 0; position < outputs.size(); ++position)
      files[text("output_{}.pb", position)] =
          load::serialize(profile.outputs[position].onnx, outputs[position]);
    std::vector<std::string> kept = inputs;
    // Outputs beside inputs are the expected ones, whether or not this run has read them.
    if (std::error_code error; std::filesystem::exists(directory + "/input_0.pb", error))
      kept.push_back(directory);
    io::write_files(directory, files, kept);
  });
}

}  // namespace onnx2expr
