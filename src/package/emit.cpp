#include "package/emit.hpp"

#include "app/constants/constants.hpp"

#include <algorithm>
#include <ranges>

#include "ir/walk.hpp"
#include "package/application.hpp"
#include "package/hidden_names.hpp"
#include "package/long_functions.hpp"
#include "package/model_files.hpp"
#include "package/sources.hpp"
#include "package/strings.hpp"
#include "tensor/fail.hpp"
#include "vespa/functions.hpp"
#include "vespa/storing/fields.hpp"

namespace onnx2expr::package {
namespace {

using ir::Expr;

/// Vespa's loader makes a map entry for each cell of a JSON constant.
constexpr std::int64_t kManyJsonCells = 5'000'000;

struct Files {
  Paths paths;
  ConstantFormat format = ConstantFormat::Json;

  /// Java cannot decode the empty label of a binary sparse tensor.
  std::string constant_file(const ir::Type& type, const Tensor& cells) const {
    const bool needs_json =
        format == ConstantFormat::Tbf && type.rank() == 1 && std::ranges::contains(cells.labels(), "");
    return paths.constant_file(type, cells, needs_json ? ConstantFormat::Json : format);
  }
};

void check_options(const ir::Program& program, const ProfileOptions& options) {
  vespa::require_profile_name(options.name, "--name");
  for (const std::string& parent : options.inherits) {
    vespa::require_profile_name(parent, "--inherits");
    if (parent == options.name || parent == profile_name(options, static_cast<bool>(program.score)))
      fail(ErrorKind::BadOption, "profile '{}' cannot inherit itself; choose another --name", parent);
  }
  if (options.rerank_count < 0)
    fail(ErrorKind::BadOption, "--rerank-count must be positive, not {}", options.rerank_count);
  if (options.rerank_count > 0 && options.phase == Phase::First)
    fail(ErrorKind::BadOption,
         "the first phase scores every match; --rerank-count needs --phase second or global");
  if (options.rerank_count > 0 && options.functions_only)
    fail(ErrorKind::BadOption, "--functions-only writes no phase; set the rerank-count in your own profile");
  if (options.stateless && (options.functions_only || options.match_inputs))
    fail(ErrorKind::BadOption, "a stateless model has no --functions-only and no --match-inputs");
  if (options.phase != Phase::First && !program.score && !options.functions_only)
    fail(ErrorKind::BadOption, "a phase needs one number to rank by; choose it with --score");
  if (options.stateless &&
      (options.phase != Phase::First || !options.inherits.empty() || options.name.contains('-')))
    fail(ErrorKind::BadOption, "a stateless model has no --phase, no --inherits, and no '-' in its --name");
}

/// The container computes the global phase and stateless models in Java, which reads less than C++ does.
void check_java_side(const ir::Program& program, const ProfileOptions& options,
                     const Application& application, const std::optional<Files>& files) {
  const ConstantFormat format = files ? files->format : ConstantFormat::Json;
  const bool is_global = options.phase == Phase::Global;
  if (options.stateless && format != ConstantFormat::Json)
    fail(ErrorKind::BadOption,
         "Vespa reads a stateless model's constants only as JSON; use --constants json");
  if (format == ConstantFormat::JsonLz4 && (is_global || application.has_global_phase)) {
    fail(ErrorKind::BadOption,
         "Vespa cannot read lz4 constants in a schema that has a global phase; use --constants json or tbf");
  }
  if (is_global && application.has_lz4_constants) {
    fail(ErrorKind::BadOption,
         "schema '{}' has lz4 constants, which Vespa cannot read once it has a global phase; use --phase "
         "second, or store those constants as JSON",
         files->paths.schema);
  }
  if (is_global && !application.staged_profile.empty()) {
    fail(ErrorKind::BadOption,
         "with a global phase, the container loads each profile of the schema, and '{}' is too deep for "
         "that; use --phase second",
         application.staged_profile);
  }
  if (options.stateless &&
      std::ranges::any_of(program.inputs, [](const ir::Input& input) { return input.length.has_value(); }))
    fail(ErrorKind::BadOption,
         "a stateless model has no fields to take rows from; give its inputs fixed sizes");
  for (const ir::Input& input : program.inputs) {
    if (input.element_type != ElementType::String || input.length) continue;
    // A document's string reaches the container as its hash, which is what an expression compares.
    if (!options.stateless && (!is_global || std::ranges::all_of(input.features, &Expr::uses_document)))
      continue;
    fail(ErrorKind::BadOption,
         "input {:?} is a string, which Vespa's container can read only from a document; rank by it in a "
         "first "
         "or a second phase",
         input.name);
  }
}

vespa::ContainerUse container_use(const ProfileOptions& options, const Application& application) {
  if (options.stateless || options.phase == Phase::Global) return vespa::ContainerUse::Evaluates;
  return application.has_global_phase ? vespa::ContainerUse::Loads : vespa::ContainerUse::None;
}

RankProfile::Input describe(const ir::Input& input) {
  RankProfile::Input described{.onnx = input.name, .element_type = input.element_type, .shape = input.shape};
  for (const Expr feature : input.features) described.features.push_back(feature.name());
  described.type = input.features.empty() ? "double" : to_string(input.features.front().type());
  described.length = input.length;
  if (input.valid) {
    described.lowest = input.valid->low;
    described.highest = input.valid->high;
  }
  return described;
}

/// A name of ours must not hide, or be hidden by, one that the user has.
vespa::NameTable free_names(const ir::Program& program, const std::string& model,
                            const Application& application) {
  vespa::NameTable names(model);
  for (const std::string& name : application.names) names.reserve(name);
  for (const ir::Input& input : program.inputs) {
    for (const Expr feature : input.features) {
      for (const std::string& dimension : feature.type().names()) names.reserve(dimension);
      for (const vespa::Mention& mention : vespa::mentions_in(feature.name())) {
        if (mention.word == "constant" || mention.word == "rankingExpression")
          names.reserve(mention.argument);
        if (vespa::is_feature_name(feature.name()) && mention.is_call) break;
        names.reserve(mention.word);
      }
    }
  }
  return names;
}

/// Why turning FastForest on could change a score that is not the model's; empty if it cannot.
std::string fast_forest_obstacle(const RankProfile& profile, const Application& application) {
  if (!application.unseen_parents.empty()) {
    return text("any forest in profile '{}', which cannot be read here (-o DIR --schema NAME reads it)",
                application.unseen_parents.front());
  }
  if (!application.profile_with_forest.empty())
    return text("what may be a forest in profile '{}'", application.profile_with_forest);
  for (const RankProfile::Input& input : profile.inputs) {
    if (std::ranges::any_of(input.features, may_hold_forest))
      return text("what may be a forest among the features of input {:?}", input.onnx);
  }
  return "";
}

void choose_fast_forest(RankProfile& profile, const Application& application) {
  if (application.inherited.rank_properties.contains(kFastForestProperty) || profile.stateless ||
      profile.phase == Phase::Global)
    return;
  const std::string obstacle = fast_forest_obstacle(profile, application);
  if (obstacle.empty()) {
    profile.properties[kFastForestProperty] = "true";
    if (inheritance_conflict(profile, application).empty()) return;
    profile.properties.clear();
    profile.notes.push_back(text(
        "FastForest is left off, since a profile inherits both '{}' and one with rank-properties, and Vespa "
        "takes those from only one parent. The scores are right, but the trees run slower. To turn it on, "
        "give the other parent to --inherits.",
        profile.name));
    return;
  }
  profile.notes.push_back(
      text("FastForest is left off, since it would round {}. The scores are right, but the trees run slower. "
           "To turn it on, set the rank property {} in the inherited profile.",
           obstacle, kFastForestProperty));
}

void check_place(RankProfile& profile, const Application& application, const std::optional<Files>& files) {
  const auto same_name = application.profile_files.find(profile.name);
  if (same_name != application.profile_files.end() && same_name->second != profile.file) {
    fail(ErrorKind::BadOption, "{} already defines a profile named '{}'; choose another --name",
         same_name->second, profile.name);
  }
  if (!profile.score.empty() && !profile.functions_only && application.last_inherited_phase > profile.phase) {
    profile.notes.push_back(text(
        "An inherited profile has a {0} phase, which reranks the hits after the model has. With --phase {0}, "
        "the model takes its place.",
        to_string(application.last_inherited_phase)));
  }
  const app::Setting* drop_limit = application.inherited.setting(profile.phase, "rank-score-drop-limit");
  if (drop_limit != nullptr && !profile.score.empty() && !profile.functions_only) {
    profile.notes.push_back(text(
        "The profile inherits `rank-score-drop-limit: {}` from {}, so Vespa drops each hit that the model "
        "scores at or below that. If the limit was chosen for another score, change it or inherit another "
        "profile.",
        drop_limit->value, drop_limit->span.where()));
  }
  if (const std::string conflict = inheritance_conflict(profile, application); !conflict.empty())
    fail(ErrorKind::BadOption, "{}", conflict);
  if (!files) return;
  for (const std::string& parent : application.unseen_parents) {
    profile.notes.push_back(
        text("The profile inherits '{}', which is not checked, since the folder has no schema '{}'.", parent,
             profile.schema));
  }
  std::int64_t cells = 0;
  for (const RankProfile::Constant& constant : profile.constants) cells += constant.value.size();
  if (cells > kManyJsonCells && files->format != ConstantFormat::Tbf && !profile.stateless) {
    profile.notes.push_back(text(
        "The constants have {} cells. Vespa loads them faster, and in less memory, with --constants tbf.",
        cells));
  }
}

/// A match feature cannot be an expression, so each of those gets a function, as a node's value does.
ir::Program with_expressions_matched(ir::Program program) {
  for (const ir::Input& input : program.inputs) {
    for (std::size_t cell = 0; cell < input.features.size(); ++cell) {
      if (vespa::is_feature_name(input.features[cell].name())) continue;
      program.match_features.emplace_back(
          input.features.size() == 1 ? input.name : text("{}_{}", input.name, cell), input.features[cell]);
    }
  }
  return program;
}

/// The profile's match features past the first `asked` are those of `with_expressions_matched`.
void match_inputs(RankProfile& profile, std::size_t asked) {
  for (const RankProfile::Input& input : profile.inputs)
    profile.matched_inputs.append_range(input.features | std::views::filter(vespa::is_feature_name));
  profile.matched_inputs.append_range(profile.match_features | std::views::drop(asked));
  profile.match_features.resize(asked);
}

/// Deployment types a profile's ONNX models in the order of a hash table, and fails on an input that reads a
/// model which it has not reached yet. So such an input states its own type, as a literal does.
void type_arguments_apart(ir::Program& program, std::set<std::string> of_models) {
  const auto is_of_model = [&](Expr node) {
    return node.is(ir::Kind::Feature) && of_models.contains(node.name());
  };
  const auto is_looked_into = [](Expr node) { return node.uses_features() && !node.is(ir::Kind::Literal); };
  for (ir::Call& call : program.calls) {
    for (auto& [name, value] : call.arguments) {
      call.follows_model |=
          std::ranges::any_of(ir::postorder({&value, 1}, &Expr::uses_features), is_of_model);
      if (std::ranges::any_of(ir::postorder({&value, 1}, is_looked_into), is_of_model))
        value = vespa::copy_of(value);
    }
    for (const ir::Call::Port& result : call.results) of_models.insert(result.value.name());
  }
}

/// Outside a package, constants stand in the profile, if Vespa can read them there.
void give_files_where_needed(RankProfile& profile) {
  for (RankProfile::Constant& constant : profile.constants) {
    const ir::Type type = ir::parse_type(constant.type);
    if (type.is_dense() || app::can_be_inline(type, constant.value)) continue;
    constant.file = Paths{profile.model}.constant_file(type, constant.value, ConstantFormat::Json);
    profile.notes.push_back(
        text("The profile's text cannot hold {}, and refers to a file for it. -o DIR writes both.",
             constant.feature));
  }
  if (!profile.parts.empty())
    profile.notes.emplace_back(
        "The profile refers to a file for each part that onnx() runs. Only a package holds those.");
}

vespa::Emitted emit_into(ir::Program program, const ProfileOptions& options, const Application& application,
                         const std::optional<Files>& files, const vespa::NodeLabels& labels) {
  check_options(program, options);
  check_java_side(program, options, application, files);

  vespa::Emitted emitted;
  RankProfile& profile = emitted.profile;
  profile.model = options.name;
  profile.name = profile_name(options, static_cast<bool>(program.score));
  profile.inherits = options.inherits;
  profile.phase = options.phase;
  profile.rerank_count = options.rerank_count;
  profile.stateless = options.stateless;
  profile.functions_only = options.functions_only;
  if (files) {
    profile.schema = files->paths.schema;
    profile.file = files->paths.profile_file(profile.name);
  }
  for (const ir::Input& input : program.inputs) {
    profile.inputs.push_back(describe(input));
    profile.onnx_inputs.push_back(input.name);
  }
  for (const ir::Stored& field : program.stored) {
    const std::string type = field.attribute.is_scalar() ? "long" : to_string(field.attribute.type());
    profile.stored.push_back({.field = vespa::field_of(field.attribute), .type = type});
  }
  if (program.retrieval)
    profile.retrieval = {.field = vespa::field_of(program.retrieval->document),
                         .metric = program.retrieval->metric};
  if (!options.stateless) {
    const SpecialFeatures special =
        find_sources(profile, application, program.score && !options.functions_only);
    if (options.phase == Phase::Global) match_string_lookups(program, special.of_container, profile.notes);
    type_arguments_apart(program, special.of_models);
  }

  const auto file_names = files.transform([](const Files& own) {
    return vespa::Files{std::bind_front(&Files::constant_file, &own),
                        std::bind_front(&Paths::expression_file, &own.paths)};
  });
  const bool has_forest =
      vespa::write_expressions(options.match_inputs ? with_expressions_matched(program) : program,
                               free_names(program, options.name, application), labels, file_names,
                               container_use(options, application), emitted);
  require_no_hidden_name(emitted, application);
  if (!files) give_files_where_needed(profile);
  for (RankProfile::Part& part : profile.parts)
    part.file = (files ? files->paths : Paths{profile.model}).part_file(*part.bytes);
  if (!options.stateless) {
    name_long_functions_apart(emitted, application.hidden_indices,
                              files.transform([](const Files& own) { return own.paths; }));
  }
  if (options.match_inputs) match_inputs(profile, program.match_features.size());
  if (files) require_deployable_sizes(profile);
  if (has_forest) choose_fast_forest(profile, application);
  check_place(profile, application, files);
  return emitted;
}

}  // namespace

int hits_of(const ProfileOptions& options) {
  constexpr int kDefaultRerankCount = 100;
  if (options.stateless) return 1;
  if (options.phase == Phase::First) return vespa::kFirstPhaseHits;
  return options.rerank_count > 0 ? options.rerank_count : kDefaultRerankCount;
}

std::shared_ptr<const vespa::Engine> engine_for(const ProfileOptions& options,
                                                const std::optional<PackageOptions>& package) {
  const vespa::ContainerUse container = container_use(
      options, package ? read_application(options, *package, profile_name(options)) : Application());
  if (container == vespa::ContainerUse::Evaluates) return vespa::java();
  return vespa::content_node(hits_of(options), container);
}

vespa::Emitted emit(const ir::Program& program, const ProfileOptions& options,
                    const vespa::NodeLabels& labels) {
  return emit_into(program, options, {.unseen_parents = options.inherits}, std::nullopt, labels);
}

vespa::Emitted emit(const ir::Program& program, const ProfileOptions& options, const PackageOptions& package,
                    const vespa::NodeLabels& labels) {
  return emit_into(
      program, options,
      read_application(options, package, profile_name(options, static_cast<bool>(program.score))),
      Files{.paths = Paths::of(options, package), .format = package.constants}, labels);
}

}  // namespace onnx2expr::package
