#include "vespa_java/random/documents.hpp"

#include <fmt/ranges.h>

#include "tensor/fail.hpp"

namespace onnx2expr::testing::random {
namespace {

/// JSON by field.
using Values = std::map<std::string, std::string>;

constexpr int kParents = 2;
constexpr int kDocumentsOfASchema = 6;

std::string declarations(Dice& dice, const std::vector<Field>& fields) {
  std::string lines;
  for (const Field& field : fields) {
    const std::string outputs = dice.word({"attribute", "summary | attribute", "attribute | summary"});
    std::string body =
        dice.chance(80)
            ? text("      indexing: {}\n", outputs)
            : text("      # field x type int {{\n      indexing {{ input {} | {}; }}\n", field.name, outputs);
    if (!field.type.spelled().starts_with("tensor") && dice.chance(15))
      body += "      attribute: fast-search\n";
    lines += text("    field {} type {} {{\n{}    }}\n", field.name, field.type.spelled(), body);
  }
  return lines;
}

void add_values(Dice& dice, const std::vector<Field>& fields, int percent_set, Values& values) {
  for (const Field& field : fields) {
    if (dice.chance(percent_set)) {
      values[field.name] = field_json(dice, field.type);
    } else if (dice.chance(20)) {
      values[field.name] = "null";
    }
  }
}

std::string id_of(const std::string& schema, int number) { return text("id:test:{}::{}", schema, number); }

std::string put(const std::string& id, const Values& values) {
  std::vector<std::string> fields;
  for (const auto& [name, value] : values) fields.push_back(text(R"("{}": {})", name, value));
  return text(R"({{"put": "{}", "fields": {{{}}}}})", id, fmt::join(fields, ", "));
}

std::string imported_name(const std::string& field) { return text("{}_{}", kParent, field); }

}  // namespace

std::string Schema::file(Dice& dice, const std::string& profiles) const {
  const std::string inherits = inherited.empty() ? "" : text(" inherits {}", kBase);
  std::string fields =
      declarations(dice, own) +
      "    field title type string {\n      indexing: index\n      index: enable-bm25\n    }\n"
      "    field count type int {\n      indexing: attribute\n    }\n";
  std::string outside = "  field twice type int {\n    indexing: input count * 2 | attribute\n  }\n";
  if (!imported.empty())
    fields += text("    field owner type reference<{}> {{\n      indexing: attribute\n    }}\n", kParent);
  for (const Field& field : imported)
    outside += text("  import field owner.{} as {} {{}}\n", field.name, imported_name(field.name));
  return text("schema {0}{1} {{\n  document {0}{1} {{\n{2}  }}\n{3}{4}}}\n", name, inherits, fields, outside,
              profiles);
}

std::vector<Term> Schema::terms(Dice& dice) const {
  std::vector<Term> terms{{"attribute(count)"}};
  for (const auto* fields : {&own, &inherited}) {
    for (const Field& field : *fields) terms.push_back({"attribute(" + field.name + ")", field.type});
  }
  for (const Field& field : imported)
    terms.push_back({"attribute(" + imported_name(field.name) + ")", field.type});
  if (dice.chance(25)) terms.push_back({"attribute(twice)"});
  if (dice.chance(25)) terms.push_back({"bm25(title)"});
  return terms;
}

std::vector<Field> random_fields(Dice& dice, const std::string& prefix) {
  std::vector<Field> fields{{prefix + "0", {Type::Kind::Text, "string"}}, {prefix + "1", random_dense(dice)}};
  for (int left = dice.between(1, 6); left > 0; --left)
    fields.push_back({text("{}{}", prefix, fields.size()), random_field_type(dice)});
  return fields;
}

std::string plain_schema(Dice& dice, const std::string& name, const std::vector<Field>& fields,
                         const std::string& profiles) {
  return text("schema {0} {{\n  document {0} {{\n{1}  }}\n{2}}}\n", name, declarations(dice, fields),
              profiles);
}

void add_documents(Dice& dice, const std::vector<Schema>& schemas, const std::vector<Field>& parent_fields,
                   Application& application) {
  std::vector<std::string> puts;
  // The last one is never fed.
  std::vector<Values> parents(kParents + 1);
  for (int number = 0; number < kParents && !parent_fields.empty(); ++number) {
    Values& values = parents[static_cast<std::size_t>(number)];
    add_values(dice, parent_fields, 85, values);
    puts.push_back(put(id_of(kParent, number), values));
  }

  std::vector<std::string> completed = puts;
  for (int number = 0; number < kDocumentsOfASchema; ++number) {
    for (const Schema& schema : schemas) {
      const int percent_set = dice.pick<int>({100, 100, 100, 85, 60, 0});
      const int count = dice.between(0, 9);
      const int owner = dice.between(0, kParents);
      Values values;
      add_values(dice, schema.own, percent_set, values);
      add_values(dice, schema.inherited, percent_set, values);
      if (dice.chance(percent_set)) values.insert({{"count", text("{}", count)}, {"title", R"("a title")"}});
      if (!schema.imported.empty() && dice.chance(percent_set))
        values["owner"] = text(R"("{}")", id_of(kParent, owner));
      puts.push_back(put(id_of(schema.name, number), values));

      values["twice"] = values.contains("count") ? text("{}", 2 * count) : "null";
      const Values& parent = parents[static_cast<std::size_t>(values.contains("owner") ? owner : kParents)];
      for (const Field& field : schema.imported)
        values[imported_name(field.name)] = parent.contains(field.name) ? parent.at(field.name) : "null";
      completed.push_back(put(id_of(schema.name, number), values));
    }
  }

  const bool is_array = dice.chance(50);
  const auto file_of = [&](const std::vector<std::string>& lines) {
    return is_array ? text("[\n{}\n]\n", fmt::join(lines, ",\n")) : text("{}\n", fmt::join(lines, "\n"));
  };
  application.feed = file_of(puts);
  application.completed_feed = file_of(completed);
  application.completed_fields.emplace_back("twice");
  for (const Field& field : parent_fields) application.completed_fields.push_back(imported_name(field.name));
}

}  // namespace onnx2expr::testing::random
