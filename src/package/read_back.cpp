#include "package/read_back.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <unordered_map>

#include "app/constants/constants.hpp"
#include "app/declarations.hpp"
#include "app/statements.hpp"
#include "io/files.hpp"
#include "io/system.hpp"
#include "ir/words.hpp"
#include "package/manifest.hpp"
#include "package/model_files.hpp"
#include "package/paths.hpp"
#include "package/writing/ledger.hpp"
#include "tensor/context.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/engines.hpp"
#include "vespa/names.hpp"
#include "vespa/parse.hpp"
#include "vespa/shield.hpp"

namespace onnx2expr::package {
namespace {

using ir::Expr;

/// The content of a file of the package.
using FileSource = std::function<std::string(const std::string& path)>;

bool fits(const RankProfile::Input& input, const ir::Type& type) {
  if (type.is_dense() == input.length.has_value()) return false;
  Shape fixed = input.shape;
  std::erase_if(fixed, is_variable);
  if (input.features.size() != 1) return type.is_scalar() && std::ssize(input.features) == cell_count(fixed);
  if (input.length && input.length->reads_labels)
    return cell_count(fixed) == 1 && type.mapped_part().rank() <= 2;
  return type.dense_cell_count() == cell_count(fixed) && type.mapped_part().rank() <= 1;
}

/// What Vespa computes comes from the profile's text. The manifest adds only the model's view of its two
/// ends.
class Reader {
 public:
  Reader(const RankProfile& manifest, FileSource files) : manifest_(manifest), files_(std::move(files)) {}

  ir::Program read(std::string_view source) {
    for (const RankProfile::Input& input : manifest_.inputs) read_input(input);
    for (const RankProfile::Part& part : manifest_.parts) add_results(part);
    for (const RankProfile::Stored& field : manifest_.stored) add_attribute(field);
    const app::Statement file = app::parse_statements(source, manifest_.file);
    if (file.body.size() != 1) fail(ErrorKind::BadData, "{}: expected one profile", manifest_.file);
    for (const app::Statement& statement : file.body.front().body) {
      const std::string_view keyword = statement.keyword();
      if (keyword == "constants")
        std::ranges::for_each(statement.body, std::bind_front(&Reader::read_constant, this));
      if (keyword == "function") read_function(statement);
      if (keyword.ends_with("-phase") && keyword != "match-phase")
        program_.score = in_context(keyword, [&] { return expression_of(statement); });
    }
    for (const auto& [part, call] : std::views::zip(manifest_.parts, program_.calls))
      in_context("onnx-model " + part.name, [&] { read_block(file.body.front(), part.name, call); });
    if ((manifest_.stateless || manifest_.functions_only) && !manifest_.score.empty())
      program_.score = function_named(manifest_.score);
    if (program_.score && !program_.score.is_scalar())
      fail(ErrorKind::BadData, "expected the score to be a number, but it is a {}",
           to_string(program_.score.type()));

    for (const auto& [field, stored] : std::views::zip(manifest_.stored, program_.stored))
      in_context("stored field " + field.field, [&] { read_stored(field, stored); });
    if (const auto& retrieval = manifest_.retrieval) read_retrieval(*retrieval);
    for (const RankProfile::Output& output : manifest_.outputs) read_output(output);
    for (const std::string& name : manifest_.match_features)
      program_.match_features.emplace_back(name, function_named(name));
    for (const RankProfile::Function& function : manifest_.functions) {
      if (function.nodes.empty() || !values_.contains(function.name)) continue;
      std::vector<std::string>& origins = program_.origins[values_.at(function.name).id()];
      origins.insert(origins.end(), function.nodes.begin(), function.nodes.end());
    }
    return program_;
  }

  Expr find(const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? Expr() : found->second;
  }

 private:
  void read_input(const RankProfile::Input& described) {
    ir::Input input{.name = described.onnx,
                    .element_type = described.element_type,
                    .shape = described.shape,
                    .length = described.length};
    const ir::Type type = ir::parse_type(described.type);
    if (!fits(described, type)) {
      fail(ErrorKind::BadData, "input {:?} has shape {}, but its features have type {}", input.name,
           to_string(input.shape), described.type);
    }
    for (const std::string& name : described.features) {
      const Expr feature = program_.pool->feature(name, type);
      input.features.push_back(feature);
      values_[std::string(trimmed(name))] = feature;
      values_[vespa::shield_binding(trimmed(name))] = feature;
      // The parser takes rankingExpression(f) for f.
      const std::vector<vespa::Mention> mentions = vespa::mentions_in(name);
      if (vespa::is_feature_name(name) && mentions.front().word == "rankingExpression")
        values_[mentions.front().argument] = feature;
    }
    if (described.lowest || described.highest)
      input.valid = {.low = described.lowest.value_or(-INFINITY),
                     .high = described.highest.value_or(INFINITY)};
    program_.inputs.push_back(std::move(input));
  }

  void add_results(const RankProfile::Part& part) {
    ir::Call& call =
        program_.calls.emplace_back(ir::Call{.nodes = part.nodes, .nanoseconds = part.nanoseconds});
    for (const auto& [port, feature, type] : part.outputs)
      call.results.emplace_back(
          port, values_[feature] = program_.pool->feature(feature, ir::parse_type(type), !part.is_per_query));
    if (call.results.empty()) fail(ErrorKind::BadData, "part {:?} has no output", part.name);
  }

  void add_attribute(const RankProfile::Stored& field) {
    const bool is_stamp = program_.stored.empty();
    const ir::Type type = is_stamp ? ir::Type() : ir::parse_type(field.type);
    if (!ir::is_identifier(field.field) || type.is_scalar() != is_stamp)
      fail(ErrorKind::BadData, "{:?} of type {:?} is no stored field", field.field, field.type);
    const std::string feature = text("attribute({})", field.field);
    program_.stored.push_back({.attribute = values_[feature] = program_.pool->feature(feature, type)});
  }

  void read_stored(const RankProfile::Stored& field, ir::Stored& stored) {
    stored.value = vespa::parse(*program_.pool, field.expression, std::bind_front(&Reader::find, this));
    const ir::Type& type = stored.attribute.type();
    const bool is_number = stored.value.is_scalar() && type.is_dense() && type.cell_count() == 1;
    if (type.is_scalar() ? !stored.value.is(ir::Kind::Number) : !is_number && stored.value.type() != type)
      fail(ErrorKind::BadData, "its expression does not give a {}", field.type);
  }

  void read_retrieval(const RankProfile::Retrieval& retrieval) {
    const Expr query = function_named(retrieval.function);
    const Expr document = find(text("attribute({})", retrieval.field));
    if (!document || query.uses_document() || !query.type().is_dense() ||
        query.type().shape() != document.type().shape())
      fail(ErrorKind::BadData, "function {:?} gives no vector for field {:?}", retrieval.function,
           retrieval.field);
    program_.retrieval = {retrieval.metric, query, document};
  }

  void read_block(const app::Statement& profile, const std::string& name, ir::Call& call) {
    const std::vector<const app::Statement*> blocks = profile.all("onnx-model");
    const auto block = std::ranges::find_if(
        blocks, [&](const app::Statement* other) { return other->words().back() == name; });
    if (block == blocks.end()) fail(ErrorKind::BadData, "the profile lacks this block of its manifest");
    const app::OnnxModel model = app::read_onnx_model(**block);
    call.model = std::make_shared<const std::string>(files_(model.file));
    for (const auto& [port, source] : model.inputs)
      call.arguments.emplace_back(port,
                                  vespa::parse(*program_.pool, source, std::bind_front(&Reader::find, this)));
    for (ir::Call::Port& result : call.results) {
      const auto output =
          std::ranges::find(model.outputs, result.name, &decltype(model.outputs)::value_type::second);
      if (output != model.outputs.end()) result.name = output->first;
    }
  }

  void read_constant(const app::Statement& line) {
    const app::Statement declaration{.head = line.head.substr(0, line.head.find(':'))};
    const std::vector<std::string_view> words = declaration.words();
    if (words.size() != 2)
      fail(ErrorKind::BadData, "expected a constant's name and type, but found {:?}", declaration.head);
    const std::string feature = manifest_.stateless ? text("constant({})", words[0]) : std::string(words[0]);
    const std::string file = file_in(line.value(), false);
    values_[feature] = in_context(file.empty() ? feature : file, [&] {
      const ir::Type type = ir::parse_type(words[1]);
      // The braces of a mapped type, and of its cells, are no block.
      const Tensor cells =
          file.empty() ? app::decode_json(type, std::string(line.whole.substr(line.whole.find(':') + 1)))
                       : app::decode_constant(type, files_(file), app::format_of_file(file));
      return program_.pool->constant(type, cells);
    });
  }

  void read_function(const app::Statement& function) {
    const std::vector<vespa::Mention> mentions = vespa::mentions_in(function.head);
    if (mentions.size() < 2) fail(ErrorKind::BadData, "expected a function's name in {:?}", function.head);
    const std::string& name = mentions[1].word;
    Expr value = in_context("function " + name, [&] { return expression_of(function); });
    // We compute what a content node does, so the branches for Java fall away.
    ir::Pool& pool = *program_.pool;
    if (value == vespa::content_node_test(pool) || value == vespa::java_tensor_of_one(pool))
      value = pool.number(1);
    values_[name] = value;
    program_.functions.emplace_back(name, value);
  }

  /// The file that text such as "file:a.json" refers to; empty for other text.
  std::string file_in(std::string_view value, bool is_expression) const {
    constexpr std::string_view kMarker = "file:";
    if (!value.starts_with(kMarker)) return "";
    return file_referred_to(manifest_, std::string(trimmed(value.substr(kMarker.size()))), is_expression);
  }

  Expr expression_of(const app::Statement& owner) {
    const std::vector<const app::Statement*> statements = owner.all("expression");
    if (statements.size() != 1) fail(ErrorKind::BadData, "expected one expression");
    const std::string_view written = statements.front()->expression;
    const std::string file = file_in(written, true);
    const std::string expression(trimmed(file.empty() ? written : files_(file)));
    // An expression that the user gave as a feature is an input here.
    if (const Expr known = find(expression)) return known;
    return vespa::parse(*program_.pool, expression, std::bind_front(&Reader::find, this));
  }

  Expr function_named(const std::string& name) const {
    if (!find(name)) fail(ErrorKind::BadData, "the profile lacks the function {:?} of its manifest", name);
    return find(name);
  }

  void read_output(const RankProfile::Output& output) {
    const Expr value = output.function.empty() ? Expr() : function_named(output.function);
    if ((value ? value.type().cell_count() : 0) != cell_count(output.shape)) {
      fail(ErrorKind::BadData, "output {:?} has shape {}, but its function has another number of cells",
           output.onnx, to_string(output.shape));
    }
    program_.outputs.emplace_back(output.onnx, output.element_type, output.shape, value, output.labels);
  }

  const RankProfile& manifest_;
  FileSource files_;
  ir::Program program_;
  std::unordered_map<std::string, Expr> values_;
};

RankProfile read_manifest(const std::string& directory, const std::string& file) {
  return in_context(io::path_in(directory, file),
                    [&] { return parse_manifest(io::read_from(directory, file)); });
}

/// For example "product.ranker" for onnx2expr/product/ranker.json.
std::string qualified_name(std::string manifest_file) {
  manifest_file.erase(0, manifest_file.find('/') + 1);
  manifest_file.erase(manifest_file.find('.'));
  std::ranges::replace(manifest_file, '/', '.');
  return manifest_file;
}

/// The manifest that is in force for each model, by its qualified name.
std::map<std::string, std::string> manifests_in(const std::string& directory) {
  std::map<std::string, std::string> manifests;
  for (const std::string& file : io::list_files(directory, kOwnFolder, kManifestExtension))
    manifests[qualified_name(file)] = file;
  // Only a run that was killed leaves one of these.
  for (const std::string& file : io::list_files(directory, kOwnFolder, kPendingExtension)) {
    const RankProfile profile = read_manifest(directory, file);
    if (!io::exists_in(directory, profile.file)) continue;
    const std::string checksum = file_checksum(profile.file, io::content_in(directory, profile.file));
    if (file == Paths{profile.model, profile.schema}.pending_manifest_file(checksum))
      manifests[qualified_name(file)] = file;
  }
  return manifests;
}

bool is_named(const std::string& qualified, const std::string& name) {
  return name.empty() || name == qualified || qualified.ends_with("." + name);
}

std::string find_manifest(const std::string& directory, const std::string& name) {
  std::vector<std::string> matches;
  std::string choices;
  for (const auto& [qualified, file] : manifests_in(directory)) {
    if (is_named(qualified, name)) matches.push_back(file);
    choices += text("{}'{}'", choices.empty() ? "" : ", ", qualified);
  }
  if (matches.size() == 1) return matches.front();
  if (choices.empty()) {
    fail(ErrorKind::Io,
         "expected a package with a manifest under {}; write one with `onnx2expr compile MODEL -o DIR`",
         io::path_in(directory, kOwnFolder));
  }
  fail(ErrorKind::BadOption, "{} holds {}; choose one of {} with --name", directory,
       matches.empty() ? text("no model {:?}", name) : "several models", choices);
}

}  // namespace

ir::Program read_back(const RankProfile& profile) {
  std::unordered_map<std::string, io::Content> contents;
  for (const PackageFile& file : model_files(profile)) contents[file.path] = file.content;
  return Reader(profile, [&](const std::string& path) { return io::bytes_of(contents.at(path)); })
      .read(profile.text());
}

std::vector<RankProfile> read_manifests(const std::string& directory, const std::string& name) {
  if (!io::exists_in(directory, kOwnFolder)) return {};
  const io::Descriptor lock = io::lock_for_reading(directory);
  std::vector<RankProfile> profiles;
  for (const auto& [qualified, file] : manifests_in(directory)) {
    if (is_named(qualified, name)) profiles.push_back(read_manifest(directory, file));
  }
  return profiles;
}

std::vector<std::string> model_names(const std::string& directory, const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [qualified, file] : manifests_in(directory)) {
    if (is_named(qualified, name)) names.push_back(qualified);
  }
  return names;
}

StoredModel read_package(const std::string& directory, const std::string& name) {
  const io::Descriptor lock = io::lock_for_reading(directory);
  const std::string manifest_file = find_manifest(directory, name);
  StoredModel stored{.profile = read_manifest(directory, manifest_file),
                     .files = {io::path_in(directory, manifest_file)}};
  const auto read = [&](const std::string& path) {
    stored.files.push_back(io::path_in(directory, path));
    return io::read_from(directory, path);
  };
  const std::string source = read(stored.profile.file);
  Reader reader(stored.profile, read);
  stored.program =
      in_context(io::path_in(directory, stored.profile.file), [&] { return reader.read(source); });
  for (RankProfile::Constant& constant : stored.profile.constants) {
    const Expr value = reader.find(constant.feature);
    if (value && value.is(ir::Kind::Constant)) constant.value = value.value();
  }
  for (const auto& [part, call] : std::views::zip(stored.profile.parts, stored.program.calls))
    part.bytes = call.model;
  return stored;
}

}  // namespace onnx2expr::package
