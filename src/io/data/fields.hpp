#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/data/attributes.hpp"
#include "io/data/matcher.hpp"

namespace onnx2expr::io {

/// One document, as JSON has it.
struct JsonDocument {
  enum class Kind : std::uint8_t {
    /// A plain object, whose names are like those of a table's columns.
    Record,
    /// As Vespa is fed it, or gives it back.
    Fed,
    /// From a query's result.
    Hit,
  };

  Kind kind = Kind::Record;
  /// None for a put with no fields.
  std::optional<Json> fields;
};

/// The value by this name among the features that ranking reports, or else among the fields.
std::optional<Json> reported_or_field(const JsonDocument& document, std::string_view name);

/// Fills blocks from documents of one kind. The first of them says which features the data gives itself, as
/// the header of a table does. The others are computed from their leaves.
class FieldReader {
 public:
  FieldReader(Intake& intake, const JsonDocument& first);

  JsonDocument::Kind kind() const { return kind_; }
  void read(const JsonDocument& document, std::int64_t row, Documents& block);

  /// Throws if the documents so far seem to have other names for what is wanted.
  void require_right_names() const;
  /// What no document so far has had a value for.
  std::vector<Slot> never_set() const;

 private:
  /// A slot that is looked for in each document.
  struct Wanted {
    Slot slot;
    TensorReader value;
    std::optional<AttributeReader> attribute;
    /// A string that goes into a numeric tensor, as this number; null for any other slot.
    double (*number_of_text)(std::string_view) = nullptr;
    bool may_be_unset = false;
    bool is_ever_set = false;

    // In the document that is being read. Its objects count from 1, and 0 is none.
    int object = 0;
    std::string_view key;
    Json json;
  };

  /// What to do with a key.
  struct Target {
    enum class Use : std::uint8_t { AsValue, AsReported, AsField, Refuse };
    Use use = Use::AsValue;
    std::size_t wanted = 0;
  };
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Targets = std::unordered_map<std::string, std::vector<Target>, TextHash, std::equal_to<>>;

  /// The keys that hold a slot's value, in the fields and in the features that ranking reports.
  struct Keys {
    std::vector<std::string> fields;
    std::vector<std::string> reported;
  };

  Keys keys_for(const Slot& slot) const;
  bool is_in_first(const Keys& keys) const;
  /// Looks for the slot, or else for what it is derived from.
  void plan(const Slot& slot);
  void want(const Slot& slot, const Keys& keys, bool is_chosen = false);
  void read_object(Json object, const Targets& targets, std::int64_t row, Documents& block);
  void store(const Wanted& wanted, Target::Use use, Tensor& input, std::int64_t offset) const;
  Tensor mapped_value(const Wanted& wanted) const;
  Slot as_named_here(Slot slot) const;

  Intake* intake_;
  JsonDocument::Kind kind_;
  Values values_;
  /// Those of the first document.
  std::vector<std::string> first_keys_;
  std::set<std::string, std::less<>> first_fields_;
  std::set<std::string, std::less<>> first_reported_;
  std::vector<Wanted> wanted_;
  std::vector<Slot> derived_;
  std::set<std::size_t> planned_leaves_;
  Targets field_targets_;
  Targets reported_targets_;
  int objects_ = 0;
};

}  // namespace onnx2expr::io
