#include <algorithm>
#include <filesystem>
#include <ranges>
#include <utility>

#include "api/memory.hpp"
#include "api/placement.hpp"
#include "api/recall.hpp"
#include "api/state.hpp"
#include "api/trainers.hpp"
#include "io/checksum.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "package/read_back.hpp"
#include "tensor/context.hpp"

namespace onnx2expr {
namespace {

std::string score_choices_note(const RankProfile& profile, const std::vector<std::string>& choices) {
  constexpr std::size_t kListed = 10;
  std::string list;
  for (const std::string& choice : choices | std::views::take(kListed))
    list += text("{}--score '{}'", list.empty() ? "" : ", ", choice);
  if (choices.size() > kListed) list += text(" and {} more", choices.size() - kListed);
  return text(
      "the model implies no single score, so '{}' only has functions for other profiles to inherit{}{}",
      profile.name, list.empty() ? "" : ". To rank by it, choose one: ", list);
}

void build(Compilation& stages, Program::State& state) {
  state.profile = place(stages, state.notes);
  state.profile.onnx_inputs.clear();
  for (const load::ValueInfo& input : stages.model->graph.inputs)
    state.profile.onnx_inputs.push_back(input.name);
  if (state.profile.score.empty() && !state.profile.stateless && !state.profile.functions_only) {
    state.notes.push_back(score_choices_note(state.profile, stages.lowered.score_choices));
  }
}

void refuse_unless_sound(const Report& report, const graph::Lowered& lowered) {
  // A score that reads no input was meant to be constant.
  if (report.ranks_nothing && lowered.program.score.uses_features()) {
    fail(ErrorKind::Mismatch,
         "{}\nSuch a score ranks nothing, so nothing was written. Check the export. If real documents do "
         "score "
         "differently, give some with --data.",
         report.summary());
  }
  if (report.verdict != Verdict::Mismatch) return;
  std::string message = report.text();
  for (const std::string& note : lowered.notes) message += text("Note: {}\n", note);
  fail(ErrorKind::Mismatch,
       "{}Nothing was written. `verify --reproducer DIR` saves a small model that shows this.", message);
}

/// An empty path stays empty.
std::string absolute_path(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored);
}

}  // namespace

std::string stamp_of(const std::string& path) {
  std::error_code error;
  const auto written = std::filesystem::last_write_time(path, error).time_since_epoch().count();
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  return error ? "" : text("{} bytes at {}", size, written);
}

Program compile_model(const std::shared_ptr<const load::Model>& model, const std::string& file_stamp,
                      const std::string& checksum, CompileOptions options) {
  const auto state = std::make_shared<Program::State>();
  state->run = {.model_file = absolute_path(model->path), .is_named = !options.profile.name.empty()};
  if (!model->path.empty()) state->run.inputs.push_back(state->run.model_file);
  for (const std::string& file : options.input_files) state->run.inputs.push_back(absolute_path(file));
  for (const std::string& file : options.verify_on.data.paths)
    state->run.inputs.push_back(absolute_path(file));
  if (const std::string& file = options.verify_on.data.query_file; !file.empty())
    state->run.inputs.push_back(absolute_path(file));
  if (options.profile.name.empty()) {
    const std::string stem = std::filesystem::path(model->path).stem();
    options.profile.name = stem.empty() ? ProfileOptions().name : profile_name_from(stem);
  }
  Recall recall(*model, state->run, options);
  const auto work = [&] {
    Prepared prepared;
    recall.explaining([&] { prepared = prepare(model, recall, options); });
    Compilation& stages = state->compilation.emplace(prepared.model, file_stamp, std::move(options));
    // A retrained model may have other features, so their own names are not recorded as options.
    stages.options.model.inputs.insert_range(prepared.own_bindings);
    recall.explaining([&] { build(stages, *state); });
    for (const auto& [input, binding] : prepared.own_bindings) stages.options.model.inputs.erase(input);
    state->notes.insert_range(state->notes.begin(), prepared.notes);
    state->profile.masks = stages.lowered.masks;
    state->profile.recipe = recipe_of(stages.options, state->profile, state->run, checksum);
    state->notes.insert_range(state->notes.begin(), recall.notes(state->profile));
    // The documents may be a pipe or borrowed memory, so a later `write` verifies on a copy of the first.
    const VerifyOptions given =
        std::exchange(stages.options.verify_on, {.seed = stages.options.verify_on.seed});
    if (!stages.options.verify) return;
    refuse_unless_sound(state->verification.emplace(state->verify(given, &stages.options.verify_on.inputs)),
                        stages.lowered);
  };
  if (model->path.empty()) {
    work();
  } else {
    in_context(model->path, work);
  }
  return Program(state);
}

Program compile(const std::string& model_path, const CompileOptions& options) {
  return within_memory(model_path, [&] {
    const std::string stamp = stamp_of(model_path);
    std::set<std::string> external_files;
    const auto model = std::make_shared<const load::Model>(load::load_any_file(model_path, &external_files));
    CompileOptions with_weights = options;
    with_weights.input_files.append_range(external_files);
    std::vector<std::string> files{model_path};
    files.append_range(external_files);
    return compile_model(model, stamp, checksum_of_files(files), std::move(with_weights));
  });
}

Program compile_bytes(std::string model, const CompileOptions& options) {
  return within_memory("the model", [&] {
    const std::string checksum = io::checksum_of([&](const io::Sink& sink) { sink(model); });
    return compile_model(std::make_shared<const load::Model>(load::load_any_bytes(std::move(model))), "",
                         checksum, options);
  });
}

std::vector<Operator> operators() { return ops::list_operators(); }

std::string operators_page() { return ops::operators_page(); }

std::string_view version() { return ONNX2EXPR_VERSION; }

}  // namespace onnx2expr
