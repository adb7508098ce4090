#include "package/application.hpp"

#include <algorithm>
#include <deque>
#include <span>

#include "app/function_types.hpp"
#include "app/statements.hpp"
#include "io/files.hpp"
#include "ir/words.hpp"
#include "package/writing/ledger.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::package {
namespace {

using Words = std::vector<std::string_view>;

/// The words after `marker`, such as the parents after "inherits".
Words words_after(const app::Statement& statement, std::string_view marker) {
  const Words words = statement.words();
  // The second word is a name, which may be spelled like the marker.
  const auto found = words.size() < 2 ? words.end() : std::find(words.begin() + 2, words.end(), marker);
  return found == words.end() ? Words() : Words(found + 1, words.end());
}

std::string name_of(const app::Statement& statement) {
  const Words words = statement.words();
  return words.size() < 2 ? "" : std::string(words[1].substr(0, words[1].find('(')));
}

bool is_function(const app::Statement& statement) {
  return statement.keyword() == "function" || statement.keyword() == "macro";
}

bool is_inline(const app::Statement& function) { return std::ranges::contains(function.words(), "inline"); }

/// A function's name and first parameter.
vespa::Mention signature_of(const app::Statement& function) {
  const std::vector<vespa::Mention> mentions = vespa::mentions_in(function.head);
  const auto call = std::ranges::find_if(mentions, &vespa::Mention::is_call);
  return call == mentions.end() ? vespa::Mention() : *call;
}

std::string without_spaces(std::string_view text) {
  std::string joined(text);
  std::erase_if(joined, [](char letter) { return letter == ' ' || letter == '\t'; });
  return joined;
}

DeclaredField declared_field(const app::Statement& field) {
  DeclaredField declared;
  for (const std::string_view word : words_after(field, "type")) declared.type += without_spaces(word);
  for (const app::Statement* line : field.descendants()) {
    if (line == &field) continue;
    const auto is_attribute = [](const vespa::Mention& mention) { return mention.word == "attribute"; };
    declared.is_attribute |= std::ranges::any_of(vespa::mentions_in(line->head), is_attribute);
  }
  return declared;
}

/// The name and the type in a line such as "query(q) tensor(x[2]): [1,2]" or "c: 0.5".
std::pair<std::string, std::string> declared_value(const app::Statement& line) {
  const Words words = line.words();
  const std::vector<vespa::Mention> mentions = vespa::mentions_in(words.empty() ? "" : words.front());
  if (mentions.empty()) return {};
  std::string name = mentions.front().is_call ? mentions.front().argument : mentions.front().word;
  const bool has_type = words.size() > 1 && (words[1].starts_with("tensor") || words[1] == "string");
  if (has_type) return {name, without_spaces(words[1])};
  const std::vector<const app::Statement*> type_lines = line.all("type");
  return {name, type_lines.empty() ? "double" : without_spaces(type_lines.front()->value())};
}

std::map<std::string, std::string> feature_types(const Application& application) {
  std::map<std::string, std::string> types = application.inherited_types;
  for (const auto& [name, field] : application.fields) {
    if (!field.type.empty()) types[text("attribute({})", name)] = field.type;
  }
  for (auto& [feature, type] : types) {
    if (ir::is_identifier(type)) type = "double";
  }
  return types;
}

class Reader {
 public:
  Reader(const ProfileOptions& options, const PackageOptions& package, const std::string& profile)
      : options_(options),
        directory_(package.directory),
        paths_(Paths::of(options, package)),
        own_files_(Ledger::read(directory_, paths_.ledger_file())),
        own_profile_(paths_.profile_file(profile)),
        is_whole_(package.schema.empty()) {}

  Application read() && {
    if (options_.stateless) return {};
    const std::string file = schema_file(paths_.schema);
    const bool has_schema = io::exists_in(directory_, file);
    if (!has_schema && !is_whole_) require_no_other_schema();
    if (has_schema && !(is_whole_ && may_write_schema(directory_, paths_))) application_.schema_file = file;

    read_schemas();
    const bool sees_all_profiles = has_schema || is_whole_;
    for (const std::string& name : with_ancestors(options_.inherits)) {
      const bool is_built_in = sees_all_profiles && (name == "default" || name == "unranked");
      for (const app::Statement* profile : definitions_of(name)) inherit(*profile);
      if (!profiles_.contains(name) && !is_built_in) {
        application_.unseen_parents.push_back(name);
      }
    }
    for (const auto& [name, definitions] : profiles_) {
      for (const app::Statement* profile : definitions) look_at_neighbour(name, *profile);
    }
    look_at_relatives(with_ancestors(options_.inherits));
    application_.inherited_types.merge(app::infer_function_types(functions_, feature_types(application_)));
    return std::move(application_);
  }

 private:
  void require_no_other_schema() const {
    std::vector<std::string> names;
    for (const std::string& file : io::list_files(directory_, kSchemasFolder, ".sd"))
      names.push_back(io::stem_of(file));
    if (names.empty()) return;
    fail(ErrorKind::BadOption, "{} has no schema '{}'; give --schema one of {}", directory_, paths_.schema,
         names_to_choose(paths_.schema, names));
  }

  const app::Statement& parse(const std::string& file) {
    const std::string& source = sources_.emplace_back(io::read_from(directory_, file));
    return files_.emplace_back(app::parse_statements(source, io::path_in(directory_, file)));
  }

  /// Ours first, so that its declarations hide those that it inherits.
  void read_schemas() {
    std::vector<std::string> schemas{paths_.schema};
    for (std::size_t next = 0; next < schemas.size(); ++next) {
      const std::string name = schemas[next];
      for (const std::string& file :
           io::list_files(directory_, text("{}/{}", kSchemasFolder, name), ".profile")) {
        if (file != own_profile_ && !own_files_.lists(file)) read_declarations(parse(file), file);
      }
      if (application_.schema_file.empty() || !io::exists_in(directory_, schema_file(name))) continue;
      for (const app::Statement* statement : parse(schema_file(name)).descendants()) {
        const std::string_view keyword = statement->keyword();
        if (keyword != "schema" && keyword != "search" && keyword != "document") continue;
        read_declarations(*statement, schema_file(name));
        for (const std::string_view parent : words_after(*statement, "inherits")) {
          if (ir::is_identifier(parent) && !std::ranges::contains(schemas, parent))
            schemas.emplace_back(parent);
        }
      }
    }
  }

  void read_declarations(const app::Statement& block, const std::string& file) {
    for (const app::Statement* field : block.all("field"))
      application_.fields.emplace(name_of(*field), declared_field(*field));
    for (const app::Statement* import : block.all("import")) {
      for (const std::string_view name : words_after(*import, "as"))
        application_.fields.emplace(name, DeclaredField{.is_attribute = true});
    }
    add_profiles(block, "", file);
    look_for_hiding_names(block);
    declare(block, "constants", "constant");
    for (const app::Statement* constant : block.all("constant")) {
      const std::string name = name_of(*constant);
      application_.inherited_types.emplace(text("constant({})", name), declared_value(*constant).second);
      application_.names.insert(name);
    }
    look_for_constants(block);
  }

  /// A profile inside another is named "outer.inner".
  void add_profiles(const app::Statement& block, const std::string& prefix, const std::string& file) {
    for (const app::Statement& profile : block.body) {
      if (profile.keyword() != "rank-profile" && profile.keyword() != "model") continue;
      const std::string name = prefix + name_of(profile);
      std::vector<const app::Statement*>& definitions = profiles_[name];
      if (definitions.empty() || std::ranges::contains(words_after(*definitions.back(), "inherits"), name))
        definitions.push_back(&profile);
      application_.profile_files.emplace(name, file);
      add_profiles(profile, name + ".", file);
    }
  }

  void declare(const app::Statement& owner, std::string_view block_keyword, std::string_view feature) {
    for (const app::Statement* block : owner.all(block_keyword)) {
      for (const app::Statement& line : block->body) {
        const auto [name, type] = declared_value(line);
        if (!name.empty()) application_.inherited_types.emplace(text("{}({})", feature, name), type);
      }
    }
  }

  /// Constants in files share one name space in a schema.
  void look_for_constants(const app::Statement& owner) {
    for (const app::Statement* statement : owner.descendants()) {
      application_.has_lz4_constants |= statement->head.ends_with(".lz4");
      if (statement->keyword() != "constants") continue;
      for (const app::Statement& line : statement->body)
        application_.names.insert(declared_value(line).first);
    }
  }

  std::span<const app::Statement* const> definitions_of(const std::string& profile) const {
    const auto found = profiles_.find(profile);
    return found == profiles_.end() ? std::span<const app::Statement* const>() : found->second;
  }

  std::vector<std::string> with_ancestors(std::vector<std::string> names) const {
    for (std::size_t next = 0; next < names.size(); ++next) {
      for (const app::Statement* profile : definitions_of(names[next])) {
        for (const std::string_view parent : words_after(*profile, "inherits")) {
          if (!std::ranges::contains(names, parent)) names.emplace_back(parent);
        }
      }
    }
    return names;
  }

  void inherit(const app::Statement& profile) {
    declare(profile, "inputs", "query");
    declare(profile, "constants", "constant");
    Phase& last_phase = application_.last_inherited_phase;
    for (const app::Statement& statement : profile.body) {
      const std::string_view keyword = statement.keyword();
      if (keyword == "second-phase") last_phase = std::max(last_phase, Phase::Second);
      if (keyword == "global-phase") last_phase = Phase::Global;
      if (is_function(statement)) inherit_function(statement);
      for (const app::Statement& line : statement.body)
        application_.decides_fast_forest |= line.head.contains(kFastForestProperty);
    }
  }

  void inherit_function(const app::Statement& function) {
    const vespa::Mention signature = signature_of(function);
    application_.names.insert(signature.word);
    const std::vector<const app::Statement*> bodies = function.all("expression");
    if (signature.argument.empty() && !bodies.empty())
      functions_.emplace(signature.word, bodies.front()->expression);
  }

  void look_at_neighbour(const std::string& name, const app::Statement& profile) {
    application_.has_global_phase |= !profile.all("global-phase").empty();
    for (const app::Statement* function : profile.all("function")) {
      if (name_of(*function).ends_with(vespa::kStagesHint)) application_.staged_profile = name;
    }
    const std::vector<std::string> family = with_ancestors({name});
    const auto is_ours = [&](const std::string& ancestor) {
      return ancestor == options_.name || ancestor == options_.name + "_functions";
    };
    if (std::ranges::any_of(family, is_ours)) look_at_relatives(family);
  }

  /// These are compiled together with our functions.
  void look_at_relatives(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      for (const app::Statement* profile : definitions_of(name)) {
        if (holds_forest(*profile)) application_.profile_with_forest = name;
        look_for_hiding_names(*profile);
      }
    }
  }

  void look_for_hiding_names(const app::Statement& owner) {
    for (const app::Statement& statement : owner.body) {
      if (is_function(statement)) {
        const vespa::Mention function = signature_of(statement);
        if (!function.argument.empty()) application_.hidden_calls.insert(function.word);
        if (function.argument.empty() && is_inline(statement))
          application_.hidden_indices.insert(function.word);
      }
      if (statement.keyword() != "constants") continue;
      for (const app::Statement& line : statement.body) {
        const bool is_elsewhere = line.value().starts_with("file") || line.value().starts_with("uri");
        if (!is_elsewhere) application_.hidden_indices.insert(declared_value(line).first);
      }
    }
  }

  bool holds_forest(const app::Statement& profile) const {
    for (const app::Statement* owner : profile.descendants()) {
      for (const app::Statement* statement : owner->all("expression")) {
        std::string expression(statement->expression);
        if (expression.starts_with("file:")) {
          const std::string file =
              file_referred_to({}, std::string(trimmed(statement->expression.substr(5))), true);
          if (!io::exists_in(directory_, file)) return true;
          expression = io::read_from(directory_, file);
        }
        // An inline function may be pasted into a sum with others.
        if (may_hold_forest(is_inline(*owner) ? text("{0} + {0}", expression) : expression)) return true;
      }
    }
    return false;
  }

  const ProfileOptions& options_;
  std::string directory_;
  Paths paths_;
  Ledger own_files_;
  std::string own_profile_;
  bool is_whole_;
  std::deque<std::string> sources_;
  std::deque<app::Statement> files_;
  /// A profile that inherits its own name continues with the next definition, from an inherited schema.
  std::map<std::string, std::vector<const app::Statement*>> profiles_;
  /// The expression of each inherited function that has no arguments.
  std::map<std::string, std::string> functions_;
  Application application_;
};

}  // namespace

Application read_application(const ProfileOptions& options, const PackageOptions& package,
                             const std::string& profile) {
  return Reader(options, package, profile).read();
}

bool may_write_schema(const std::string& directory, const Paths& paths) {
  const std::string file = schema_file(paths.schema);
  if (!io::exists_in(directory, file)) return true;
  const std::string folder = text("{}/{}", kOwnFolder, paths.schema);
  return io::list_files(directory, folder, kLedgerExtension).size() == 1 &&
         Ledger::read(directory, paths.ledger_file()).is_unchanged(directory, file);
}

bool may_hold_forest(std::string_view expression) {
  int conditionals = 0;
  for (const vespa::Mention& mention : vespa::mentions_in(expression)) {
    if (!mention.is_call) continue;
    if (mention.word.starts_with("xgboost") || mention.word == "lightgbm") return true;
    conditionals += static_cast<int>(mention.word == "if" || mention.word == "switch");
  }
  return conditionals >= 2 && expression.contains('+');
}

std::map<std::string, std::string> declared_types(const ProfileOptions& options,
                                                  const PackageOptions& package) {
  return feature_types(read_application(options, package, options.name));
}

}  // namespace onnx2expr::package
