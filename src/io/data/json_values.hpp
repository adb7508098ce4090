#pragma once

#include <simdjson.h>

#include <optional>
#include <string_view>

#include "io/data/slots.hpp"
#include "ir/type.hpp"

/// Puts the values of Vespa's JSON into tensors.
namespace onnx2expr::io {

std::optional<simdjson::dom::element> member(simdjson::dom::element object, std::string_view key);
[[noreturn]] void refuse_json(std::string_view expected, simdjson::dom::element found);

/// Null is a missing value.
void store_cell(simdjson::dom::element value, Tensor& input, std::int64_t offset);

/// Reads one slot's cells in any of the forms that Vespa has for a dense tensor.
class SlotReader {
 public:
  SlotReader(const RankProfile& profile, const Slot& slot);

  void store(simdjson::dom::element value, Tensor& input, std::int64_t offset) const;
  /// What Vespa reads from an attribute that is not set.
  void store_unset(Tensor& input, std::int64_t offset) const;

 private:
  /// Returns `found` plus the number of cells in the value.
  std::int64_t store_nested(simdjson::dom::element value, Tensor& input, std::int64_t offset,
                            std::int64_t found) const;
  void store_hex(std::string_view digits, Tensor& input, std::int64_t offset) const;
  void store_addressed(simdjson::dom::element cells, Tensor& input, std::int64_t offset) const;

  ir::Type type_;
  std::int64_t cells_;
};

}  // namespace onnx2expr::io
