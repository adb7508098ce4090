#include "ir/words.hpp"

#include <algorithm>
#include <array>

#include "tensor/strings.hpp"

namespace onnx2expr::ir {

bool is_identifier(std::string_view name) {
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_word_letter);
}

bool is_reserved_field_name(std::string_view name) {
  constexpr auto kReserved = std::to_array<std::string_view>(
      {"attribute", "case", "documentid", "else", "host", "if", "index", "index_url", "position", "relevancy",
       "sddocname", "select_input", "split_foreach", "summary", "switch", "tokenize"});
  return std::ranges::contains(kReserved, lower_case(name));
}

}  // namespace onnx2expr::ir
