#include <array>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr {
namespace {

struct Facts {
  std::string_view name;
  std::size_t bytes;
};

// In the order of ElementType.
constexpr std::array<Facts, 15> kFacts{{{"bool", 1},
                                        {"int8", 1},
                                        {"int16", 2},
                                        {"int32", 4},
                                        {"int64", 8},
                                        {"uint8", 1},
                                        {"uint16", 2},
                                        {"uint32", 4},
                                        {"uint64", 8},
                                        {"float16", 2},
                                        {"bfloat16", 2},
                                        {"float", 4},
                                        {"double", 8},
                                        {"string", sizeof(std::string)},
                                        {"ragged", sizeof(Tensor)}}};

}  // namespace

std::string_view to_string(ElementType type) { return kFacts[static_cast<std::size_t>(type)].name; }
std::size_t byte_size(ElementType type) { return kFacts[static_cast<std::size_t>(type)].bytes; }
bool is_floating(ElementType type) { return type >= ElementType::Float16 && type <= ElementType::Double; }
bool is_integer(ElementType type) { return type >= ElementType::Int8 && type <= ElementType::UInt64; }

}  // namespace onnx2expr
