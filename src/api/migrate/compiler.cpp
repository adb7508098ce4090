#include "api/migrate/compiler.hpp"

#include <algorithm>
#include <ranges>

#include "io/files.hpp"
#include "onnx/graph/bindings.hpp"
#include "package/application.hpp"
#include "package/emit.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::migration {
namespace {

/// The estimates are not finer than this.
constexpr double kLeastGain = 1.1;
constexpr std::string_view kStandIn = "onnx2expr_heirs";

ProfileOptions profile_options(const Use& use) {
  Phase phase = use.stage == Stage::FirstPhase ? Phase::First : Phase::Second;
  if (use.stage == Stage::Container) phase = Phase::Global;
  return {.name = use.name, .phase = phase, .inherits = {std::string(kStandIn)}, .functions_only = true};
}

/// The compiled functions that the use's profiles call.
std::set<std::string> called_functions(const Use& use) {
  std::set<std::string> functions;
  for (const Member* member : use.members) {
    for (const auto& [output, call] : calls_in(*use.family, *member))
      functions.insert(use.function_for(output));
  }
  return functions;
}

/// The time of these functions and all that they call. Work for a query is spread over `hits`.
double nanoseconds_of(const Explanation& costs, const std::set<std::string>& called, int hits) {
  std::vector<bool> runs(costs.functions.size());
  double total = 0;
  for (const auto& [position, function] : costs.functions | std::views::enumerate | std::views::reverse) {
    if (!runs[position] && !called.contains(function.name)) continue;
    for (const std::size_t other : function.calls) runs[other] = true;
    if (!function.needs_padding) total += function.nanoseconds / (function.is_per_query ? hits : 1);
  }
  return total;
}

void require_same_types(const Use& use) {
  const RankProfile& profile = use.compiled.value();
  for (const std::string& name : called_functions(use)) {
    const auto function = std::ranges::find(profile.functions, name, &RankProfile::Function::name);
    if (function == profile.functions.end()) fail(ErrorKind::Unsupported, "an output of it has no cells");
    if (use.family->model.is_forest()) continue;
    const auto output = std::ranges::find(profile.outputs, name, &RankProfile::Output::function);
    const std::string wanted =
        to_string(ir::Type::positional(graph::vespa_cells(output->element_type), output->shape));
    if (function->type == wanted) continue;
    fail(ErrorKind::Unsupported, "its output {:?} would be a {}, and onnx() gives a {}", output->onnx,
         function->type, wanted);
  }
}

void note_listed_outputs(Use& use) {
  for (const Member* member : use.members) {
    if (!member->listed.contains(use.family->model)) continue;
    use.row.notes.push_back(
        text("Profile '{}' lists {} among its features. That stays, so that hits keep the name, and Vespa "
             "runs the original for the hits that show it.",
             member->whole.name, use.row.model));
    return;
  }
}

}  // namespace

Tree masked(Tree tree, const Survey& survey) {
  Edits edits;
  for (const Family& family : survey.families()) {
    for (const Site& site : family.sites) {
      if (family.model.is_forest())
        edits[site.span.file->path].push_back({site.span.begin, site.span.end, "nativeRank"});
    }
  }
  const std::string_view property = package::kFastForestProperty;
  for (const std::string& path : tree.sources()) {
    const std::string source = tree.text(path);
    for (std::size_t at = source.find(property); at != std::string::npos; at = source.find(property, at + 1))
      edits[path].push_back({at, at, "masked."});
  }
  tree.apply(edits);
  std::erase_if(tree.files, [](const auto& file) {
    return file.first.starts_with(text("{}/", package::kOwnFolder)) && !file.first.ends_with(".tbf");
  });
  return tree;
}

/// `compile` looks at the parents of the text that it writes, and here the host's heirs get that text too. So
/// it is given one parent with all of theirs that could change it.
std::string Compiler::stand_in_for_heirs(const Use& use, bool may_use_fast_forest) const {
  const app::Profile& host = use.host().whole;
  std::map<std::string, std::string> signatures;
  std::set<std::string> schemas;
  for (const Member* heir : use.host().heirs) {
    schemas.insert(heir->whole.schema);
    for (const auto& [name, function] : heir->written->functions) {
      if (function.is_inline) signatures.emplace(name, text("inline {}()", name));
      if (!function.parameters.empty()) signatures.emplace(name, text("{}(x)", name));
    }
    for (const auto& [name, constant] : heir->written->constants) {
      if (constant.file.empty()) signatures.emplace(name, text("inline {}()", name));
    }
  }
  std::string body;
  for (const auto& [name, signature] : signatures) {
    if (!host.functions.contains(name) && !host.constants.contains(name))
      body += text("function {} {{ expression: 1 }}\n", signature);
  }
  if (!may_use_fast_forest) body += text("rank-properties {{ {}: false }}\n", package::kFastForestProperty);
  // With a global phase, the container loads each profile of the schema.
  const bool is_loaded = std::ranges::any_of(survey_.members(), [&](const Member& member) {
    return schemas.contains(member.whole.schema) && member.whole.last_phase() == Phase::Global;
  });
  if (is_loaded) body += "global-phase { expression: 1 }\n";
  return text("rank-profile {} inherits {} {{\n{}}}\n", kStandIn, host.name, body);
}

/// `is_plain` asks for the trees as they are, which is how Vespa's own import writes them.
Program Compiler::compile(const Use& use, bool may_use_fast_forest, bool is_plain) const {
  const std::string& schema = use.host().whole.schema;
  const std::string stand_in = text("schemas/{}/{}.profile", schema, kStandIn);
  view_.remove(stand_in);
  view_.put(stand_in, io::content_of(stand_in_for_heirs(use, may_use_fast_forest)));
  CompileOptions options{
      .model = wirings_.options_for(use.family->model, use.wiring),
      .profile = profile_options(use),
      .package =
          PackageOptions{.directory = view_.directory(), .schema = schema, .constants = options_.constants},
      .verify = false,
      .limits_time = false,
      .suggests_storing = false};
  options.model.optimize = !is_plain;
  options.model.onnx = use.family->model.is_forest() ? OnnxUse::Never : options_.onnx;
  return onnx2expr::compile(io::path_in(directory_, use.wiring.file), options);
}

void Compiler::weigh(Use& use, const Program& program) const {
  MigratedModel& row = use.row;
  row.is_per_query =
      use.stage != Stage::Container &&
      std::ranges::none_of(std::views::values(use.wiring.sources), &Wiring::Source::uses_document);
  const int hits = row.is_per_query ? 1 : package::hits_of(profile_options(use));
  const Explanation costs = program.explain();
  row.after = nanoseconds_of(costs, called_functions(use), hits);
  if (row.before) return;
  row.before = costs.onnx_per_document;
  if (!use.family->model.is_forest()) return;
  const Program plain = compile(use, false, true);
  row.before = nanoseconds_of(plain.explain(), {plain.profile().score}, hits);
}

void Compiler::decide(Use& use, bool may_use_fast_forest) const try {
  MigratedModel& row = use.row;
  const Program program = compile(use, may_use_fast_forest, false);
  use.compiled = program.profile();
  require_same_types(use);
  weigh(use, program);
  if (row.after.value() * kLeastGain > row.before.value()) return use.leave("it would gain nothing");
  const Report report = program.verify();
  if (report.verdict != Verdict::Verified) return use.leave("it could not be verified: " + report.summary());
  row.verification = report.summary();
  row.is_moved = true;
  row.notes = program.notes();
  if (!program.profile().parts.empty()) row.notes.push_back(program.profile().placement());
  note_listed_outputs(use);
} catch (const Error& error) {
  use.leave(error.what());
}

}  // namespace onnx2expr::migration
