#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/data/slots.hpp"

/// The names that data gives its columns, arrays and fields, and those that the model has.
namespace onnx2expr::io {

/// The names of a model's inputs and features. Such a name never serves as a short or loose form of another.
class ModelNames {
 public:
  explicit ModelNames(const Signature& signature);

  bool is_of_other_input(const std::string& name, const Slot& slot) const;
  /// Of another input, which does not read the slot's feature.
  bool is_of_other_value(const std::string& name, const Slot& slot) const;

 private:
  struct Owner {
    std::size_t input = 0;
    std::string_view feature;
  };

  std::unordered_map<std::string_view, Owner> owners_;
};

/// Finds names as written, or else in another case or with other punctuation.
class NameIndex {
 public:
  explicit NameIndex(std::vector<std::string> names);

  const std::vector<std::string>& names() const { return names_; }
  bool has_exactly(const std::string& name) const { return exact_.contains(name); }
  /// The positions that match equally well, in order.
  std::vector<std::size_t> find(const std::string& name) const;
  std::vector<std::size_t> find(const Slot& slot, const ModelNames& model) const;

 private:
  std::vector<std::string> names_;
  std::unordered_multimap<std::string, std::size_t> exact_;
  std::unordered_multimap<std::string, std::size_t> loose_;
};

/// Whether the name could be meant for any input or feature.
bool is_known_to(const Signature& signature, const std::string& name);

/// Such as "x_3", "x[3]" or "x3", whose stem is "x".
struct NumberedName {
  std::string stem;
  std::int64_t number = 0;
};

std::optional<NumberedName> as_numbered(std::string_view name);

/// As `quoted_names`, with each run such as f0, f1, f2 as one range.
std::string quoted_briefly(const std::vector<std::string>& names);

}  // namespace onnx2expr::io
