#include "differential/recipes.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

void floating(Draft& node) { node.operand(floating_types()); }

void with_alpha(Draft& node) {
  floating(node);
  node.number("alpha", {0.1, 1, 2.5});
  if (node.op() == "Selu") node.number("gamma", {1, 3});
  if (node.op() == "HardSigmoid") node.number("beta", {0.25, -1});
}

void with_axis(Draft& node) { node.axis(node.operand(floating_types(), 1).rank()); }

/// The default leaves a row of equal cells all rounding error.
void set_epsilon(Draft& node) { node.attribute("epsilon", node.one_of({"0.01", "0.5"})); }

void layer_normalization(Draft& node) {
  const Tensor x = node.operand(floating_types(), 1);
  const Shape shape(x.shape().begin() + node.axis(x.rank()), x.shape().end());
  node.like(x.element_type(), shape);
  set_epsilon(node);
  if (node.op() != "LayerNormalization") return;
  if (node.optional()) node.like(x.element_type(), shape);
  if (x.element_type() == Float && node.chance(30)) node.outputs(3);
}

void channel_normalization(Draft& node) {
  const Tensor x = node.operand(floating_types(), node.op() == "BatchNormalization" ? 2 : 3);
  const Shape channels{x.shape()[1]};
  node.like(x.element_type(), channels);
  node.like(x.element_type(), channels);
  set_epsilon(node);
  if (node.op() == "GroupNormalization") node.integer("num_groups", channels[0] % 2 == 0 ? 2 : 1);
  if (node.op() != "BatchNormalization") return;
  node.like(x.element_type(), channels);
  node.ranged(x.element_type(), channels, 0.1, 3);
}

void skip_normalization(Draft& node) {
  const Tensor x = node.operand({Float}, 3, 3);
  const Shape hidden{x.shape().back()};
  node.like(Float, x.shape());
  node.like(Float, hidden);
  if (node.op() == "com.microsoft.SkipLayerNormalization" && node.optional()) node.like(Float, hidden);
  if (node.optional()) node.like(Float, hidden);
  set_epsilon(node);
}

void embed_normalization(Draft& node) {
  const Shape ids = node.list(2, 1, 4);
  const std::int64_t hidden = node.between(2, 5);
  node.ranged(Int32, ids, 0, 6);
  const bool has_segments = node.optional();
  if (has_segments) node.ranged(Int32, ids, 0, 1);
  node.like(Float, {7, hidden});
  node.like(Float, {5, hidden});
  if (has_segments) {
    node.like(Float, {2, hidden});
  } else {
    node.omit();
  }
  node.like(Float, {hidden});
  node.like(Float, {hidden});
  node.ranged(Int32, ids, 0, 1);
  if (node.optional()) node.ranged(Int32, ids, 0, 4);
  set_epsilon(node);
  node.outputs(static_cast<int>(node.between(2, 3)));
}

void recurrent_activations(Draft& node, std::int64_t directions) {
  const int count = node.op() == "LSTM" ? 3 : node.op() == "GRU" ? 2 : 1;
  std::string names;
  for (std::int64_t i = 0; i < count * directions; ++i) {
    names += text("{}\"{}\"", i == 0 ? "" : ", ", node.one_of({"Sigmoid", "Tanh", "Softsign"}));
  }
  node.attribute("activations", text("[{}]", names));
}

void recurrent(Draft& node) {
  const Tensor x = node.operand({Float}, 3, 3);
  const bool is_lstm = node.op() == "LSTM";
  const std::int64_t hidden = node.integer("hidden_size", node.between(1, 4));
  const std::int64_t rows = hidden * (is_lstm ? 4 : node.op() == "GRU" ? 3 : 1);
  const std::int64_t directions =
      node.word("direction", {"forward", "reverse", "bidirectional"}) == "bidirectional" ? 2 : 1;
  const Shape state{directions, x.shape()[1], hidden};
  node.ranged(Float, {directions, rows, x.shape()[2]}, -1, 1);
  node.ranged(Float, {directions, rows, hidden}, -1, 1);
  if (node.optional()) node.ranged(Float, {directions, 2 * rows}, -1, 1);
  if (node.optional()) node.ranged(Int32, {x.shape()[1]}, 0, static_cast<double>(x.shape()[0]));
  if (node.optional()) node.like(Float, state);
  if (is_lstm && node.optional()) node.like(Float, state);
  if (is_lstm && node.optional()) node.ranged(Float, {directions, 3 * hidden}, -1, 1);
  if (is_lstm) node.flag("input_forget");
  if (node.op() == "GRU") node.flag("linear_before_reset");
  if (node.chance(30)) node.number("clip", {0.5, 2});
  if (node.chance(30)) recurrent_activations(node, directions);
  node.outputs(is_lstm ? 3 : 2);
}

void attention(Draft& node) {
  const Tensor query = node.operand({Float}, 4, 4);
  const Shape& sizes = query.shape();
  const std::int64_t heads = node.chance(50) ? sizes[1] : 1;
  const std::int64_t keys = node.between(1, 4);
  const std::int64_t width = node.between(1, 3);
  const std::int64_t past = node.one_of({0, 0, 2});
  node.like(Float, {sizes[0], heads, keys, sizes[3]});
  node.like(Float, {sizes[0], heads, keys, width});
  if (node.chance(20)) node.number("softcap", {0.5, 3});
  // ONNX Runtime ignores is_causal for a single query after past keys.
  if ((sizes[2] > 1 || past == 0) && node.chance(40)) node.integer("is_causal", 1);
  node.number("scale", {0.25, 1});
  const Shape mask =
      node.chance(50) ? Shape{sizes[2], past + keys} : Shape{sizes[0], 1, sizes[2], past + keys};
  if (node.optional()) node.like(node.one_of({Float, Bool}), mask);
  if (past == 0) return;
  node.like(Float, {sizes[0], heads, past, sizes[3]});
  node.like(Float, {sizes[0], heads, past, width});
  node.outputs(3);
}

/// Every query keeps the first key: with none, -10000 would swamp the scores' last bits.
void padding_mask(Draft& node, std::int64_t batch, std::int64_t queries, std::int64_t keys) {
  if (!node.optional()) return;
  if (node.chance(40)) {
    node.ranged(Int32, {batch}, 1, static_cast<double>(keys));
    return;
  }
  const Shape shape = node.chance(60) ? Shape{batch, keys} : Shape{batch, queries, keys};
  Integers cells = node.list(cell_count(shape), 0, 1);
  for (std::size_t i = 0; i < cells.size(); i += keys) cells[i] = 1;
  node.given(Tensor::from_int64s(Int32, shape, cells));
}

void packed_attention(Draft& node) {
  const Shape x = node.operand({Float}, 3, 3).shape();
  const std::int64_t heads = node.integer("num_heads", node.between(1, 2));
  const std::int64_t past = node.one_of({0, 0, 2});
  const std::int64_t width = past == 0 && node.chance(30) ? 3 : 2;
  if (width != 2) node.integers("qkv_hidden_sizes", {2 * heads, 2 * heads, width * heads});
  node.ranged(Float, {x[2], (4 + width) * heads}, -1, 1);
  node.ranged(Float, {(4 + width) * heads}, -1, 1);
  padding_mask(node, x[0], x[1], past + x[1]);
  node.flag("unidirectional");
  node.number("scale", {0.25, 1});
  if (past > 0) {
    node.like(Float, {2, x[0], heads, past, 2});
    node.outputs(2);
    return;
  }
  node.omit();
  if (node.optional()) node.like(Float, {x[0], heads, x[1], x[1]});
}

void multi_head_attention(Draft& node) {
  const Shape query = node.operand({Float}, 3, 3).shape();
  const std::int64_t heads = node.integer("num_heads", query[2] % 2 == 0 ? 2 : 1);
  const std::int64_t keys = node.flag("unidirectional") ? query[1] : node.between(1, 4);
  const std::int64_t past = node.one_of({0, 0, 2});
  node.like(Float, {query[0], keys, query[2]});
  node.like(Float, {query[0], keys, query[2]});
  if (node.optional()) node.like(Float, {3 * query[2]});
  padding_mask(node, query[0], query[1], past + keys);
  if (node.optional()) node.like(Float, {1, heads, query[1], past + keys});
  node.number("scale", {0.25, 1});
  if (past == 0) return;
  node.like(Float, {query[0], heads, past, query[2] / heads});
  node.like(Float, {query[0], heads, past, query[2] / heads});
  node.outputs(3);
}

void rotary_embedding(Draft& node) {
  const Shape sizes = node.list(3, 1, 3);
  const std::int64_t rotated = node.integer("rotary_embedding_dim", node.one_of({2, 4}));
  node.like(Float, {sizes[0], sizes[1], sizes[2], 4});
  const bool has_positions = node.chance(50);
  const Shape cache = has_positions ? Shape{6, rotated / 2} : Shape{sizes[0], sizes[2], rotated / 2};
  node.like(Float, cache);
  node.like(Float, cache);
  if (has_positions) node.ranged(Int64, {sizes[0], sizes[2]}, 0, 5);
  node.flag("interleaved");
}

void loss(Draft& node) {
  Shape shape = node.operand({Float}, 2).shape();
  const std::int64_t classes = shape[1];
  shape.erase(shape.begin() + 1);
  node.ranged(Int64, shape, 0, static_cast<double>(classes - 1));
  if (node.optional()) node.ranged(Float, {classes}, 0.5, 2);
  node.word("reduction", {"none", "sum", "mean"});
  if (node.chance(40)) node.integer("ignore_index", 1);
}

void ngrams(Draft& node) {
  node.ranged(node.one_of({Int32, Int64}), node.chance(50) ? Shape{8} : Shape{2, 7}, 0, 2);
  node.integers("pool_int64s", {0, 2, 0, 1, 1, 1, 2, 0, 1, 0, 2});
  node.integers("ngram_counts", {0, 2, 8});
  node.integers("ngram_indexes", node.permutation(6));
  node.integer("max_gram_length", node.between(node.integer("min_gram_length", node.between(1, 2)), 3));
  node.integer("max_skip_count", node.between(0, 2));
  node.word("mode", {"TF", "IDF", "TFIDF"});
  if (node.chance(50)) node.attribute("weights", "[0.5, 1.0, 1.5, 2.0, 2.5, 3.0]");
}

void add_activation_recipes(Recipes& recipes) {
  recipes.add("Relu", kExact | kSpecials, [](Draft& node) { node.operand(numeric_types()); });
  recipes.add("Sigmoid Softplus Softsign HardSwish Mish", kSpecials, floating);
  recipes.add("com.microsoft.Gelu com.microsoft.FastGelu", kSpecials, floating);
  recipes.add("LeakyRelu Elu Selu Celu HardSigmoid Swish com.microsoft.QuickGelu", kSpecials, with_alpha);
  recipes.add("ThresholdedRelu", kJumps | kExact | kSpecials, with_alpha, 10);
  recipes.add("PRelu", kExact | kNans,
              [](Draft& node) { node.broadcastable(node.operand(floating_types())); });
  recipes.add(
      "Gelu", kSpecials,
      [](Draft& node) {
        floating(node);
        node.word("approximate", {"none", "tanh"});
      },
      20);
  recipes.add("com.microsoft.BiasGelu com.microsoft.FastGelu", kSmooth,
              [](Draft& node) { node.like(Float, {node.operand({Float}, 1).shape().back()}); });
  recipes.add("Shrink", kJumps | kExact, [](Draft& node) {
    node.operand({Float, Double, Int32, Int8});
    node.number("bias", {0.5, 1.5});
    node.number("lambd", {1, 2.25});
  });
  recipes.add("Softmax LogSoftmax", kSmooth, with_axis);
  recipes.add("Hardmax", kJumps | kExact, with_axis);
  recipes.add("Dropout", kExact | kSpecials, floating);
}

}  // namespace

void add_neural_recipes(Recipes& recipes) {
  add_activation_recipes(recipes);
  recipes.add("LayerNormalization", kNans, layer_normalization, 17);
  recipes.add("RMSNormalization SimplifiedLayerNormalization", kSmooth, layer_normalization);
  recipes.add("BatchNormalization InstanceNormalization", kNans, channel_normalization);
  recipes.add("GroupNormalization", kSmooth, channel_normalization, 21);
  recipes.add("LpNormalization", kJumps, [](Draft& node) {
    with_axis(node);
    node.integer("p", node.between(1, 2));
  });
  recipes.add(
      "MeanVarianceNormalization", kJumps,
      [](Draft& node) {
        node.ranged(Float, node.list(4, 2, 3), -3, 3);
        if (node.chance(50)) node.integers("axes", {1, 2, 3});
      },
      9);
  recipes.add("LRN", kSmooth, [](Draft& node) {
    node.operand({Float}, 4);
    node.integer("size", node.one_of({1, 3, 5}));
    node.number("alpha", {0.1, 1});
    node.number("beta", {0.5, 1});
    node.number("bias", {0.5, 2});
  });
  recipes.add("com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization", kSmooth,
              skip_normalization);
  recipes.add("com.microsoft.EmbedLayerNormalization", kSmooth, embed_normalization);
  recipes.add("RNN GRU LSTM", kSmooth, recurrent);
  recipes.add("Attention", kSmooth, attention, 23);
  recipes.add("RotaryEmbedding", kSmooth, rotary_embedding, 23);
  recipes.add("com.microsoft.Attention", kSmooth, packed_attention);
  recipes.add("com.microsoft.MultiHeadAttention", kSmooth, multi_head_attention);
  recipes.add("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", kSmooth, loss, 12);
  recipes.add("TfIdfVectorizer", kExact, ngrams, 9);
}

}  // namespace onnx2expr::testing
