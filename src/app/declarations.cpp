#include "app/declarations.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

#include "app/statements.hpp"
#include "ir/scanner.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::app {
namespace {

using Words = std::vector<std::string_view>;

std::string without_spaces(std::string_view text) {
  std::string joined(text);
  std::erase_if(joined, [](char letter) { return std::string_view(" \t\r\n").contains(letter); });
  return joined;
}

/// The words after `marker`, such as the parents after "inherits". The search starts at word `first`.
std::vector<std::string> words_after(const Statement& statement, std::string_view marker, std::size_t first) {
  const Words words = statement.words();
  const auto found =
      std::find(words.begin() + std::ssize(words | std::views::take(first)), words.end(), marker);
  return {found == words.end() ? found : found + 1, words.end()};
}

std::string name_of(const Statement& statement) {
  const Words words = statement.words();
  return words.size() < 2 ? "" : std::string(words[1]);
}

/// What follows the colon of the block's line with this keyword; empty if there is none.
std::string value_in(const Statement& block, std::string_view keyword) {
  const std::vector<const Statement*> lines = block.all(keyword);
  return lines.empty() ? "" : std::string(lines.back()->value());
}

/// The type in "field NAME type TYPE".
std::string type_of(const Statement& field) {
  const Words words = field.words();
  if (words.size() < 4) return "";
  const std::string type = without_spaces({words[3].begin(), field.head.end()});
  return type.ends_with("[]") ? text("array<{}>", type.substr(0, type.size() - 2)) : type;
}

/// The text between the first `<` and the last `>`.
std::string inner_type(const std::string& type) {
  const std::size_t start = type.find('<') + 1;
  return type.substr(start, type.rfind('>') - start);
}

class FileReader {
 public:
  explicit FileReader(const std::shared_ptr<const SourceFile>& file)
      : file_(file), root_(parse_statements(file->text, file->path)) {}

  const Statement& root() const { return root_; }

  Span span_of(std::string_view part) const {
    const auto begin = static_cast<std::size_t>(part.data() - file_->text.data());
    return {file_, begin, begin + part.size()};
  }

  [[noreturn]] void refuse(const Statement& statement, std::string_view problem) const {
    fail(ErrorKind::BadData, "{}: {}", span_of(statement.whole).where(), problem);
  }

  void read_profiles(const Statement& owner, const std::string& schema, std::vector<Profile>& profiles,
                     const std::string& outer = "") const {
    for (const Statement& block : owner.body) {
      if (block.keyword() != "rank-profile" && block.keyword() != "model") continue;
      Profile& profile =
          profiles.emplace_back(outer.empty() ? name_of(block) : outer + "." + name_of(block), schema);
      profile.span = span_of(block.whole);
      // The parents of an inner profile are neighbours of its outer one.
      const std::string prefix = outer.substr(0, outer.rfind('.') + 1);
      for (const std::string& parent : words_after(block, "inherits", 2)) {
        if (profile.name != "default" || parent != "default") profile.parents.push_back(prefix + parent);
      }
      for (const Statement& item : block.body) read_item(item, profile);
      read_profiles(block, schema, profiles, std::string(profile.name));
    }
  }

  OnnxModel onnx_model(const Statement& block) const {
    OnnxModel model = read_onnx_model(block);
    model.span = span_of(block.whole);
    return model;
  }

 private:
  void read_item(const Statement& item, Profile& profile) const {
    const std::string keyword(item.keyword());
    if (keyword == "function" || keyword == "macro") {
      const Function found = function(item);
      if (!profile.functions.emplace(found.name, found).second)
        refuse(item, text("profile '{}' defines function '{}' twice", profile.name, found.name));
    } else if (keyword == "inputs" || keyword == "constants") {
      read_values(item, keyword == "inputs" ? profile.inputs : profile.constants);
    } else if (keyword == "onnx-model") {
      profile.onnx_models[name_of(item)] = onnx_model(item);
    } else if (keyword == "rank-properties" || keyword == "mutate") {
      read_properties(item, profile);
    } else if (keyword.ends_with("-features") && keyword != "ignore-default-rank-features") {
      read_feature_list(item, profile);
    } else if (keyword == "match-phase" || keyword == "diversity") {
      profile.settings[keyword] = {.span = span_of(item.whole)};
    } else if (keyword != "rank-profile" && keyword != "model") {
      read_settings(item, "", profile);
    }
  }

  void read_settings(const Statement& item, const std::string& prefix, Profile& profile) const {
    std::string key = prefix + std::string(trimmed(item.head.substr(0, item.head.find(':'))));
    if (item.head == "expression") {
      profile.settings[key] = {.span = span_of(item.expression)};
    } else if (item.block.data() == nullptr) {
      const std::string value(item.value());
      profile.settings[key] = {value.empty() ? "true" : value, span_of(item.whole)};
    }
    key += ' ';
    for (const Statement& inner : item.body) read_settings(inner, key, profile);
  }

  static void read_properties(const Statement& block, Profile& profile) {
    for (const Statement& line : block.body) {
      const std::string name = unquoted(trimmed(line.head.substr(0, line.head.find(':'))));
      if (block.keyword() == "mutate") {
        profile.rank_properties["vespa.mutate." + name] = trimmed(line.block);
      } else {
        profile.rank_properties[name] = unquoted(line.value());
      }
    }
  }

  void read_feature_list(const Statement& item, Profile& profile) const {
    const std::string keyword(item.keyword());
    const bool is_block = item.block.data() != nullptr;
    if (is_block && item.words().size() > 1)
      profile.feature_list_parents[keyword] = words_after(item, "inherits", 1);
    Setting& setting = profile.settings[keyword];
    setting.span = span_of(item.whole);
    for (const std::string_view feature : Statement{.head = is_block ? item.block : item.value()}.words())
      setting.value.append(without_spaces(feature)).append("\n");
  }

  Function function(const Statement& block) const {
    std::string_view signature = trimmed(block.head.substr(block.keyword().size()));
    const bool is_inline = name_of(block) == "inline";
    if (is_inline) signature.remove_prefix(std::string_view("inline").size());
    const std::optional<vespa::Reference> call = vespa::reference_in(signature);
    const std::vector<const Statement*> bodies = block.all("expression");
    if (!call || bodies.size() != 1 || bodies.front()->head != "expression")
      refuse(block, "expected a function with a name, parameters and one expression");
    return {.name = std::string(call->name),
            .parameters = {call->arguments.begin(), call->arguments.end()},
            .is_inline = is_inline && call->arguments.empty(),
            .expression = span_of(bodies.front()->expression),
            .span = span_of(block.whole)};
  }

  /// A value may go on over lines, and a line may hold several, so these blocks are read by tokens.
  void read_values(const Statement& block, std::map<std::string, Value>& values) const {
    ir::Scanner in(block.block);
    while (in.next() != 0) {
      const std::size_t start = in.position();
      try {
        Value value = read_value(in);
        value.span = span_of(trimmed(in.since(start)));
        values[value.name] = value;
      } catch (const ir::SyntaxError&) {
        fail(ErrorKind::BadData, "{}: expected a name, and perhaps a type and `: VALUE`",
             span_of(block.block.substr(start)).where());
      }
    }
  }

  /// For example "query(q) tensor(x[2]): [1, 2]", "c: 0.5" or "constant(w) tensor(x[2]): file:w.json".
  static Value read_value(ir::Scanner& in) {
    Value value{.name = std::string(in.token_or_group()), .type = "double"};
    if (in.accept("(")) {
      value.name = in.token_or_group();
      in.expect(")");
    }
    if (in.next() == '{') return older_constant(value, in.token_or_group());
    const std::size_t after_name = in.position();
    if (in.accept_word("tensor")) {
      if (in.next() != '(') in.token_or_group();
      in.token_or_group();
      value.type = without_spaces(in.since(after_name));
    } else if (in.accept_word("string")) {
      value.type = "string";
    } else if (!in.accept_word("double") && !in.accept_word("float")) {
      in.accept_word("long");
    }
    if (!in.accept(":")) return value;
    const bool is_file = in.accept_word("file") && in.accept(":");
    (is_file ? value.file : value.literal) = in.token_or_group();
    return value;
  }

  /// The form `name { type: TYPE  value: CELLS }`.
  static Value older_constant(Value value, std::string_view block) {
    ir::Scanner in(block);
    in.expect("{");
    while (!in.accept("}")) {
      const bool is_type = in.identifier() == "type";
      const bool has_colon = in.accept(":");
      const std::size_t start = in.position();
      const std::string_view first = in.token_or_group();
      if (is_type) {
        in.token_or_group();
        value.type = without_spaces(in.since(start));
      } else {
        value.literal = has_colon ? first : inner_braces(first);
      }
    }
    return value;
  }

  static std::string_view inner_braces(std::string_view group) {
    return group.size() < 2 ? group : trimmed(group.substr(1, group.size() - 2));
  }

  std::shared_ptr<const SourceFile> file_;
  Statement root_;
};

class SchemaReader {
 public:
  SchemaReader(Schema& schema, const std::shared_ptr<const SourceFile>& file, const OtherSchema& other)
      : schema_(schema), file_(file), other_(other) {}

  void read() {
    const Statement& root = file_.root();
    if (root.body.empty()) return;
    // A file may hold a document with no schema around it.
    const Statement& outer = root.body.front().keyword() == "document" ? root : root.body.front();
    const std::vector<const Statement*> documents = outer.all("document");
    inherit(outer, documents);

    for (const Statement* document : documents) read_structs(*document);
    read_structs(outer);
    for (const Statement* document : documents) read_fields(*document, true);
    read_fields(outer, false);
    for (const Statement* import : outer.all("import")) read_import(*import);
    for (const Statement* model : outer.all("onnx-model"))
      schema_.onnx_models[name_of(*model)] = file_.onnx_model(*model);
    for (const Statement* block : outer.all("constant")) {
      schema_.constants[name_of(*block)] = {.name = name_of(*block),
                                            .type = without_spaces(value_in(*block, "type")),
                                            .file = value_in(*block, "file") + value_in(*block, "uri"),
                                            .span = file_.span_of(block->whole)};
    }
    std::vector<Profile> profiles;
    file_.read_profiles(outer, schema_.name, profiles);
    add_profiles(schema_, std::move(profiles));
  }

 private:
  void inherit(const Statement& outer, const std::vector<const Statement*>& documents) {
    for (const std::string& name : words_after(outer, "inherits", 2)) {
      const Schema& parent = other_(name, file_.span_of(outer.head));
      schema_.parent = name;
      schema_.fields = parent.fields;
      schema_.constants = parent.constants;
      schema_.onnx_models = parent.onnx_models;
    }
    for (const Statement* document : documents) {
      // The document's name may be left out.
      schema_.document_parents = words_after(*document, "inherits", 1);
      for (const std::string& name : schema_.document_parents) {
        const Schema& parent = other_(name, file_.span_of(document->head));
        schema_.structs.insert(parent.structs.begin(), parent.structs.end());
        for (const auto& [field_name, field] : parent.fields) {
          if (!field.is_imported) schema_.fields.emplace(field_name, field);
        }
      }
    }
  }

  void read_structs(const Statement& owner) {
    for (const Statement* block : owner.all("struct")) {
      std::map<std::string, std::string> members;
      for (const Statement* field : block->all("field")) members[name_of(*field)] = type_of(*field);
      for (const std::string& parent : words_after(*block, "inherits", 2))
        members.insert(schema_.structs[parent].begin(), schema_.structs[parent].end());
      schema_.structs[name_of(*block)] = std::move(members);
    }
  }

  void read_fields(const Statement& owner, bool is_fed) {
    for (const Statement* block : owner.all("field")) {
      if (type_of(*block).empty()) file_.refuse(*block, "expected `field NAME type TYPE`");
      read_field(*block, {.name = name_of(*block), .type = type_of(*block), .is_fed = is_fed});
    }
  }

  void read_field(const Statement& block, Field field) {
    field.span = file_.span_of(block.whole);
    std::set<std::string> attributes;
    for (const Statement* settings : block.all("attribute")) {
      const Words words = Statement{.head = settings->head.substr(0, settings->head.find(':'))}.words();
      attributes.emplace(words.size() > 1 ? words[1] : field.name);
      for (const Statement* setting : settings->descendants()) {
        const Words parts = setting->words();
        if (std::ranges::contains(parts, "distance-metric")) field.distance_metric = lower_case(parts.back());
      }
    }
    for (const Statement* script : block.all("indexing")) read_indexing(script->whole, field, attributes);
    // Vespa has no index of numbers, and makes an attribute in its place.
    const bool is_text = field.holds_strings();
    if (field.is_index && !is_text && ir::is_identifier(field.value_type())) attributes.insert(field.name);
    field.is_index &= is_text;
    field.is_attribute = attributes.erase(field.name) > 0;
    if (field.is_attribute && field.value_type() == "position") {
      const std::string type = field.collection() == Collection::Single ? "long" : "array<long>";
      add_derived_attribute(field.name + "_zcurve", type, field.span);
    }
    for (const std::string& name : attributes) add_derived_attribute(name, field.type, field.span);
    for (const Statement* member : block.all("struct-field")) {
      const std::string name = name_of(*member);
      read_field(*member,
                 {.name = field.name + "." + name, .type = member_type(field.type, name), .is_fed = false});
    }
    schema_.fields[field.name] = field;
  }

  void add_derived_attribute(const std::string& name, const std::string& type, const Span& span) {
    schema_.fields.emplace(
        name, Field{.name = name, .type = type, .is_attribute = true, .is_fed = false, .span = span});
  }

  /// Finds where the script stores: `index`, `attribute`, or `attribute NAME`.
  static void read_indexing(std::string_view script, Field& field, std::set<std::string>& attributes) {
    for (const auto line : std::views::split(script, '\n')) {
      const std::string_view code(line.begin(), std::ranges::find(line, '#'));
      for (const auto statement : std::views::split(code, ';')) {
        for (const auto step : std::views::split(statement, '|')) {
          const std::vector<vespa::Mention> words = vespa::mentions_in(std::string_view(step));
          for (auto word = words.begin(); word != words.end(); ++word) {
            field.is_index |= word->word == "index";
            if (word->word != "attribute") continue;
            const bool is_named = word + 1 != words.end() && !ir::is_reserved_field_name(word[1].word);
            attributes.insert(is_named ? word[1].word : field.name);
          }
        }
      }
    }
  }

  /// A member's attribute has a value for each element of the array or the map. A name may have dots.
  std::string member_type(std::string type, std::string_view path) const {
    bool is_repeated = false;
    for (const auto part : std::views::split(path, '.')) {
      const std::string name(std::from_range, part);
      is_repeated |= type.starts_with("array<") || type.starts_with("map<");
      if (type.starts_with("map<")) {
        const std::string both = inner_type(type);
        type = name == "key" ? both.substr(0, both.find(',')) : both.substr(both.find(',') + 1);
        continue;
      }
      const auto members = schema_.structs.find(Field{.type = type}.value_type());
      type =
          members != schema_.structs.end() && members->second.contains(name) ? members->second.at(name) : "?";
    }
    return is_repeated ? text("array<{}>", type) : type;
  }

  /// "import field REFERENCE.FIELD as NAME".
  void read_import(const Statement& import) {
    const Words words = import.words();
    const std::size_t dot = words.size() == 5 ? words[2].find('.') : std::string_view::npos;
    if (dot == std::string_view::npos)
      file_.refuse(import, "expected `import field REFERENCE.FIELD as NAME`");
    const auto reference = schema_.fields.find(std::string(words[2].substr(0, dot)));
    if (reference == schema_.fields.end() || !reference->second.type.starts_with("reference<"))
      file_.refuse(import, text("'{}' is no field of a type reference<..>", words[2].substr(0, dot)));
    const Schema& parent = other_(inner_type(reference->second.type), reference->second.span);
    const std::string target(words[2].substr(dot + 1));
    if (!parent.fields.contains(target))
      file_.refuse(import, text("schema '{}' has no field '{}'", parent.name, target));
    for (auto [name, field] : parent.fields) {
      if (name != target && !name.starts_with(target + ".") && name != target + "_zcurve") continue;
      field.name = std::string(words[4]) + name.substr(target.size());
      field.is_imported = true;
      field.is_fed = field.is_index = false;
      field.span = file_.span_of(import.whole);
      schema_.fields[field.name] = field;
    }
  }

  Schema& schema_;
  FileReader file_;
  const OtherSchema& other_;
};

}  // namespace

OnnxModel read_onnx_model(const Statement& block) {
  OnnxModel model{name_of(block), value_in(block, "file"), value_in(block, "uri")};
  model.runs_on_gpu = parse_all<int>(value_in(block, "gpu-device")).value_or(-1) >= 0;
  for (const Statement& line : block.body) {
    const bool is_input = line.keyword() == "input";
    const std::size_t colon = line.head.rfind(':');
    if ((!is_input && line.keyword() != "output") || colon == std::string_view::npos) continue;
    const std::string name = unquoted(trimmed(line.head.substr(0, colon).substr(line.keyword().size())));
    (is_input ? model.inputs : model.outputs)[name] = trimmed(line.head.substr(colon + 1));
  }
  return model;
}

void declare_schema(Schema& schema, const std::shared_ptr<const SourceFile>& file, const OtherSchema& other) {
  SchemaReader(schema, file, other).read();
}

std::vector<Profile> profiles_in(const std::string& schema, const std::shared_ptr<const SourceFile>& file) {
  const FileReader reader(file);
  std::vector<Profile> profiles;
  reader.read_profiles(reader.root(), schema, profiles);
  return profiles;
}

void add_profiles(Schema& schema, std::vector<Profile> profiles) {
  for (Profile& profile : profiles) {
    const std::string name = profile.name;
    const auto earlier = schema.profiles.find(name);
    if (earlier != schema.profiles.end() && earlier->second.span.file) {
      fail(ErrorKind::BadData, "{}: profile '{}' is already defined in {}", profile.span.where(), name,
           earlier->second.span.where());
    }
    schema.profiles[name] = std::move(profile);
  }
}

}  // namespace onnx2expr::app
