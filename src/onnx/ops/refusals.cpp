#include "onnx/graph/registry.hpp"

namespace onnx2expr::ops {

void register_refusals(graph::Registry& registry) {
  registry.refuse(
      {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"},
      "it draws random numbers, so no expression gives its values. Export the model in evaluation mode, or "
      "feed the numbers as an input");
  registry.refuse({"NonMaxSuppression"},
                  "each box that it keeps depends on those before it. Use TopK or a mask (Where) instead");
  registry.refuse(
      {"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"},
      "it processes text, which an expression can only compare. Do that step when feeding or querying, "
      "and make its result an input");
  registry.refuse({"ai.onnx.ml.CastMap", "ai.onnx.ml.DictVectorizer"},
                  "it reads a map, which no rank feature supplies. Export the model from a tensor input");
  registry.refuse({"com.microsoft.DynamicQuantizeLSTM", "com.microsoft.QLinearAveragePool"},
                  "only its float form is supported. Leave the node out when you quantize the model");
  registry.refuse({"ImageDecoder"},
                  "it decodes an image file. Do that step when feeding, and make the pixels an input");
  registry.refuse({"ai.onnx.preview.training.Adagrad", "ai.onnx.preview.training.Adam",
                   "ai.onnx.preview.training.Gradient", "ai.onnx.preview.training.Momentum"},
                  "it trains the model. Export the model for inference");
}

}  // namespace onnx2expr::ops
