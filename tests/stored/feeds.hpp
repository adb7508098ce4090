#pragma once

#include <ranges>
#include <regex>
#include <span>
#include <string>
#include <vector>

#include "onnx2expr/escape.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "tensor/fail.hpp"

/// Feeds and queries for programs whose inputs are plain attributes and query inputs.
namespace onnx2expr::testing {

/// A tensor for each of the profile's inputs.
using InputValues = std::vector<Tensor>;

/// The members of a document's fields, or of a query's body.
inline std::string members_of(const RankProfile& profile, const InputValues& values, bool of_query) {
  std::string members;
  for (const auto& [input, tensor] : std::views::zip(profile.inputs, values)) {
    const std::int64_t each = tensor.size() / std::ssize(input.features);
    for (const auto& [position, feature] : std::views::enumerate(input.features)) {
      if (feature.starts_with("query(") != of_query) continue;
      std::string cells;
      for (std::int64_t cell = position * each; cell < (position + 1) * each; ++cell) {
        const bool is_text = tensor.element_type() == ElementType::String;
        cells += (cells.empty() ? "" : ",") +
                 (is_text ? json_string(tensor.cells<std::string>()[cell]) : text("{}", tensor.at(cell)));
      }
      const std::size_t name = feature.find('(') + 1;
      members += text(R"({}"{}":{})", members.empty() ? "" : ",",
                      of_query ? "input." + feature : feature.substr(name, feature.size() - name - 1),
                      input.type == "double" ? cells : "[" + cells + "]");
    }
  }
  return members;
}

inline std::string feed_for(const RankProfile& profile, std::span<const InputValues> documents) {
  std::string feed;
  for (const auto& [number, values] : std::views::enumerate(documents))
    feed += text(R"({{"put":"id:n:{}::{}","fields":{{{}}}}})", profile.schema, number,
                 members_of(profile, values, false)) +
            "\n";
  return feed;
}

inline std::string query_for(const RankProfile& profile, const InputValues& values) {
  return "{" + members_of(profile, values, true) + "}";
}

inline std::vector<InputValues> sampled(const Program& program, int documents) {
  std::vector<InputValues> all(static_cast<std::size_t>(documents));
  for (const auto& [seed, values] : std::views::enumerate(all)) {
    const NamedTensors named = program.sample_inputs(1, static_cast<std::uint64_t>(seed));
    for (const RankProfile::Input& input : program.profile().inputs) values.push_back(named.at(input.onnx));
  }
  return all;
}

/// The options of a folder of variable-length data, with each of the document's inputs stored.
inline CompileOptions stored_case(const std::string& folder, const std::string& directory) {
  CompileOptions options{.profile = {.name = "m", .inherits = {"base"}},
                         .package = PackageOptions{directory}};
  const std::string words = read_file(folder + "/options.json");
  const std::regex binding(R"re("--input", "(\w+)=([^"]+)")re");
  for (std::sregex_iterator found(words.begin(), words.end(), binding), end; found != end; ++found) {
    options.model.inputs[found->str(1)] = {found->str(2)};
    if (!found->str(2).starts_with("query(")) options.model.store.push_back(found->str(1));
  }
  options.package->schema = "doc";
  return options;
}

/// As a user would: adds the fields that the error names to the schema's document, and compiles again.
inline Program compile_adding_fields(const std::string& model, const CompileOptions& options) try {
  return compile(model, options);
} catch (const Error& error) {
  const std::string message = error.what();
  const std::string_view advice = "Add these to the document:";
  if (!message.contains(advice)) throw;
  const std::string path = text("{}/schemas/{}.sd", options.package->directory, options.package->schema);
  std::string schema = read_file(path);
  const std::size_t start = message.find(advice) + advice.size();
  schema.insert(schema.find('{', schema.find("document")) + 1,
                message.substr(start, message.rfind('}') + 1 - start));
  write_file(path, schema);
  return compile(model, options);
}

}  // namespace onnx2expr::testing
