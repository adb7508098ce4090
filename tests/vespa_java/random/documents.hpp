#pragma once

#include <string>
#include <vector>

#include "vespa_java/random/application.hpp"

namespace onnx2expr::testing::random {

/// The schema of the documents that the others refer to, and import fields from.
inline constexpr const char* kParent = "shop";
/// The schema that others may inherit.
inline constexpr const char* kBase = "base";

struct Field {
  std::string name;
  Type type;
};

/// Besides its fields, each has a text field `title`, an integer `count`, and `twice`, which indexing
/// computes.
struct Schema {
  std::string name;
  std::vector<Field> own;
  std::vector<Field> inherited;
  /// All the fields of the parent, or none.
  std::vector<Field> imported;

  std::string file(Dice& dice, const std::string& profiles) const;
  std::vector<Term> terms(Dice& dice) const;
};

/// Named `<prefix>0`, `<prefix>1` and so on. The first two are a string and a dense tensor.
std::vector<Field> random_fields(Dice& dice, const std::string& prefix);

/// A schema with only these fields and profiles.
std::string plain_schema(Dice& dice, const std::string& name, const std::vector<Field>& fields,
                         const std::string& profiles);

/// Fills in the application's feeds, with a few documents of each schema in mixed order.
void add_documents(Dice& dice, const std::vector<Schema>& schemas, const std::vector<Field>& parent_fields,
                   Application& application);

}  // namespace onnx2expr::testing::random
