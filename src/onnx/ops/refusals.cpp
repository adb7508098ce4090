#include "onnx/graph/registry.hpp"

namespace onnx2expr::ops {

void register_refusals(graph::Registry& registry) {
  const auto refuse = [&](std::initializer_list<std::string_view> names, std::string_view reason_and_remedy) {
    for (const std::string_view name : names) registry.refuse(name, reason_and_remedy);
  };
  refuse(
      {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"},
      "it draws random numbers, so no expression gives its values. Export the model in evaluation mode, or "
      "feed the numbers as an input");
  refuse({"NonMaxSuppression", "Unique"},
         "the shape of its result depends on the data, and Vespa's tensors have fixed sizes. Use TopK or a "
         "mask (Where) instead");
  refuse({"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"},
         "it processes text, which an expression can only compare. Do that step when feeding or querying, "
         "and make its result an input");
  refuse({"ai.onnx.ml.CastMap", "ai.onnx.ml.DictVectorizer"},
         "it reads a map, which no rank feature supplies. Export the model from a tensor input");
  refuse({"com.microsoft.DynamicQuantizeLSTM", "com.microsoft.QLinearAveragePool"},
         "only its float form is supported. Leave the node out when you quantize the model");
  refuse({"ImageDecoder"},
         "it decodes an image file. Do that step when feeding, and make the pixels an input");
  refuse({"ai.onnx.preview.training.Adagrad", "ai.onnx.preview.training.Adam",
          "ai.onnx.preview.training.Gradient", "ai.onnx.preview.training.Momentum"},
         "it trains the model. Export the model for inference");
}

}  // namespace onnx2expr::ops
