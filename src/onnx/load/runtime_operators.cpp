#include "onnx/load/runtime_operators.hpp"

namespace onnx2expr::load {
namespace {

/// By domain and name.
using Definitions = std::map<std::pair<std::string_view, std::string_view>, Signature>;

constexpr std::string_view kMicrosoft = "com.microsoft";

Formal floating(std::string_view variable) {
  return {{ElementType::Float16, ElementType::BFloat16, ElementType::Float, ElementType::Double}, variable};
}

Formal bytes(std::string_view variable) { return {{ElementType::Int8, ElementType::UInt8}, variable}; }

Definitions definitions() {
  using enum ElementType;
  const Formal t = floating("T");
  const Formal v = floating("V");
  const Formal a = bytes("A");
  const Formal b = bytes("B");
  const Formal scale{{Float}};
  const Formal int32{{Int32}};
  const Formal integers{{Int8, Int16, Int32, UInt8, UInt16}, "Q"};
  const Formal packed{{UInt8}};
  const Formal packed_or_floating{{UInt8, Float16, BFloat16, Float}};
  const std::vector unary{a, scale, a, scale, a};
  const std::vector binary{a, scale, a, a, scale, a, scale, a};
  return {
      // In ONNX's own domain, at opsets that lack them.
      {{"", "LayerNormalization"}, {{t, v, v}, {"axis", "epsilon", "stash_type"}}},
      {{"", "SimplifiedLayerNormalization"}, {{t, v}, {"axis", "epsilon", "stash_type"}}},
      {{"", "ThresholdedRelu"}, {{t}, {"alpha"}}},

      {{kMicrosoft, "Attention"},
       {{t, t, t, int32, t, t, int32},
        {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "qkv_hidden_sizes",
         "rotary_embedding_dim", "scale", "unidirectional"}}},
      {{kMicrosoft, "BiasGelu"}, {{t, t}}},
      {{kMicrosoft, "CDist"}, {{t, t}, {"metric"}}},
      {{kMicrosoft, "EmbedLayerNormalization"},
       {{int32, int32, t, t, t, t, t, int32, int32}, {"epsilon", "mask_index_type"}}},
      {{kMicrosoft, "FastGelu"}, {{t, t}}},
      {{kMicrosoft, "FusedConv"},
       {{t, t, t, t},
        {"activation", "activation_params", "auto_pad", "dilations", "group", "kernel_shape", "pads",
         "strides"}}},
      {{kMicrosoft, "FusedGemm"},
       {{t, t, t},
        {"activation", "activation_alpha", "activation_beta", "activation_gamma", "alpha", "beta", "transA",
         "transB"}}},
      {{kMicrosoft, "FusedMatMul"}, {{t, t}, {"alpha", "transA", "transB", "transBatchA", "transBatchB"}}},
      {{kMicrosoft, "Gelu"}, {{t}}},
      {{kMicrosoft, "MultiHeadAttention"},
       {{t, t, t, t, int32, t, t, t, int32, int32},
        {"mask_filter_value", "num_heads", "scale", "unidirectional"}}},
      {{kMicrosoft, "QuickGelu"}, {{t}, {"alpha"}}},
      {{kMicrosoft, "SkipLayerNormalization"}, {{t, t, t, t, t}, {"epsilon"}}},
      {{kMicrosoft, "SkipSimplifiedLayerNormalization"}, {{t, t, t, t}, {"epsilon"}}},

      // Quantized.
      {{kMicrosoft, "DequantizeLinear"}, {{integers, t, integers}, {"axis"}}},
      {{kMicrosoft, "DynamicQuantizeMatMul"}, {{scale, b, scale, b, scale}}},
      {{kMicrosoft, "MatMulIntegerToFloat"}, {{a, b, t, t, a, b, t}}},
      {{kMicrosoft, "MatMulNBits"},
       {{t, packed, t, packed_or_floating, int32, t}, {"K", "N", "accuracy_level", "bits", "block_size"}}},
      {{kMicrosoft, "QAttention"},
       {{a, b, t, t, t, int32, a, b, t},
        {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "scale",
         "unidirectional"}}},
      {{kMicrosoft, "QEmbedLayerNormalization"},
       {{int32, int32, a, a, a, a, a, int32, scale, scale, scale, scale, scale, a, a, a, a, a}, {"epsilon"}}},
      {{kMicrosoft, "QGemm"},
       {{a, scale, a, b, scale, b, int32, scale, bytes("Y")}, {"alpha", "transA", "transB"}}},
      {{kMicrosoft, "QLinearAdd"}, {binary}},
      {{kMicrosoft, "QLinearConcat"},
       {.inputs = {scale, a, a, scale, a}, .attributes = {"axis"}, .repeated = 3}},
      {{kMicrosoft, "QLinearGlobalAveragePool"}, {unary, {"channels_last"}}},
      {{kMicrosoft, "QLinearLeakyRelu"}, {unary, {"alpha"}}},
      {{kMicrosoft, "QLinearMul"}, {binary}},
      {{kMicrosoft, "QLinearSigmoid"}, {unary}},
      {{kMicrosoft, "QLinearSoftmax"}, {unary, {"axis", "opset"}}},
      {{kMicrosoft, "QLinearWhere"}, {{Formal{{Bool}}, a, scale, a, a, scale, a, scale, a}}},
      {{kMicrosoft, "QuantizeLinear"}, {{t, t, integers}, {"axis"}}},
  };
}

}  // namespace

const Signature* runtime_signature(const Node& node) {
  static const Definitions kDefinitions = definitions();
  const auto found = kDefinitions.find({node.domain, node.op_type});
  return found == kDefinitions.end() ? nullptr : &found->second;
}

}  // namespace onnx2expr::load
