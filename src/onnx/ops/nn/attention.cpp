#include <algorithm>
#include <cmath>
#include <limits>

#include "onnx/ops/family.hpp"
#include "onnx/ops/nn/quantized.hpp"

namespace onnx2expr::ops {
namespace {

/// Each is [batch, head, token, feature].
struct Heads {
  Value query;
  Value key;
  Value value;

  std::int64_t query_count() const { return query.size(2); }
  std::int64_t key_count() const { return key.size(2); }
};

/// From [batch, token, head * feature].
Value split_heads(const Value& x, std::int64_t count, std::string_view count_name) {
  const std::int64_t features = divide_evenly(x.size(2), count, count_name);
  return swap_axes(reshape(x, {x.size(0), x.size(1), count, features}), 1, 2);
}

/// A tensor of rank 4 has its heads already.
Value split_heads(const Context& op, const Value& x, std::string_view count_attribute) {
  if (x.rank() == 4) return x;
  expect_rank(x, "a query, key or value", 3);
  return split_heads(x, op.integer(count_attribute), count_attribute);
}

Value merge_heads(const Value& x) {
  return reshape(swap_axes(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

/// Consecutive query heads share one head of keys and values.
Value repeat_heads(const Value& x, std::int64_t count) {
  const std::int64_t group = divide_evenly(count, x.size(1), "the number of key and value heads");
  if (group == 1) return x;
  return remap(x, {x.size(0), count, x.size(2), x.size(3)}, [&](Indices address) {
    address[1] = floor(address[1] / static_cast<double>(group));
    return address;
  });
}

/// Puts earlier keys and values in front, if there are any, and returns their number.
std::int64_t prepend_past(Heads& heads, const Value& keys, const Value& values) {
  check(static_cast<bool>(keys) == static_cast<bool>(values),
        "expected past keys and values together, found one");
  if (!keys) return 0;
  heads.key = concat({keys, heads.key}, 2);
  heads.value = concat({values, heads.value}, 2);
  return keys.size(2);
}

ElementType working_type(const Heads& heads) {
  return heads.query.type() == ElementType::Double ? ElementType::Double : ElementType::Float;
}

double score_scale(const Context& op, const Value& queries) {
  const double given = op.number("scale", 0);
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(queries.size(3)));
}

Value scaled_scores(const Context& op, const Heads& heads) {
  return matmul(heads.query, swap_axes(repeat_heads(heads.key, heads.query.size(1)), 2, 3)) *
         score_scale(op, heads.query);
}

Value weigh_values(const Value& probabilities, const Heads& heads) {
  return matmul(probabilities, repeat_heads(heads.value, heads.query.size(1)));
}

/// Either may be absent, which allows everything.
Value both(const Value& first, const Value& second) {
  if (!first || !second) return first ? first : second;
  return logical_and(first, second);
}

Value key_positions(const Heads& heads) { return heads.key.builder().iota(heads.key_count()); }

/// Where each query stands among the keys, if the first stands at `offset`.
Value query_positions(const Heads& heads, const Operand& offset) {
  return along(heads.query.builder().iota(heads.query_count()), 0, 2) + offset;
}

Value keys_before(const Heads& heads, const Value& ends) {
  ends.builder().require(ends, 0, static_cast<double>(heads.key_count()));
  return key_positions(heads) < along(ends, 0, 4);
}

/// Adds `bias` where a key is allowed, and `excluded` elsewhere. Both values may be absent.
Value mask_scores(const Value& scores, const Value& allowed, const Value& bias, double excluded) {
  const Value shift = bias ? bias : scores.builder().scalar(scores.type(), 0);
  const Value masked = allowed ? scores + select(allowed, shift, excluded) : plus_optional(scores, bias);
  return expect_shape(masked, "the masked scores", scores.shape());
}

/// A mask may stop short of the last keys, which it then excludes.
Value pad_mask(const Value& mask, std::int64_t key_count) {
  const auto missing = std::max<std::int64_t>(0, key_count - expect_rank_from(mask, "attn_mask", 1).size(-1));
  return pad_axis(mask, -1, 0, missing, mask.type() == ElementType::Bool ? 0 : -kInfinity);
}

/// The keys that `is_causal`, the window and `nonpad_kv_seqlen` allow; absent if none of them is set.
Value keys_in_reach(const Context& op, const Heads& heads, std::int64_t past) {
  Value allowed;
  Value queries = query_positions(heads, static_cast<double>(past));
  if (op.has_input(6)) {
    check(!op.has_input(4), "expected either nonpad_kv_seqlen or past keys, found both");
    allowed = keys_before(heads, op.input(6));
    // The queries are the last tokens before the padding.
    queries = query_positions(heads, along(op.input(6), 0, 4) - static_cast<double>(heads.query_count()));
  }
  const std::int64_t left = op.integer("left_window_size", -1);
  const std::int64_t right = op.integer("right_window_size", -1);
  check(left >= -1 && right >= -1, "expected window sizes of -1 or more, found {} and {}", left, right);
  const Value ahead = key_positions(heads) - queries;
  if (op.flag("is_causal")) allowed = both(allowed, key_positions(heads) <= queries);
  if (left >= 0) allowed = both(allowed, ahead >= -static_cast<double>(left));
  if (right >= 0) allowed = both(allowed, ahead <= static_cast<double>(right));
  return allowed;
}

/// A query that may see no key gets zeros, where a softmax gives NaN.
Value attention_weights(const Value& scores, const Value& allowed, const Value& bias) {
  Value probabilities = softmax(scores, {-1});
  const Value visible = both(allowed, bias ? not_equal(bias, -kInfinity) : Value());
  if (!visible) return probabilities;
  const Value has_key = reduce(expect_rank_from(visible, "attn_mask", 1), Aggregator::Max, {-1}, kKeepAxes);
  if (has_key.is_constant() && !std::ranges::contains(has_key.constant().to_int64s(), 0))
    return probabilities;
  return select(has_key, probabilities, 0);
}

Values lower_attention(Context& op) {
  Heads heads{split_heads(op, op.input(0), "q_num_heads"), split_heads(op, op.input(1), "kv_num_heads"),
              split_heads(op, op.input(2), "kv_num_heads")};
  const std::int64_t past = prepend_past(heads, op.optional_input(4), op.optional_input(5));
  const ElementType type = heads.query.type();
  const ElementType precision = working_type(heads);

  Value allowed = keys_in_reach(op, heads, past);
  Value bias;
  if (op.has_input(3)) {
    const Value mask = op.opset() < 24 ? op.input(3) : pad_mask(op.input(3), heads.key_count());
    if (mask.type() == ElementType::Bool) {
      allowed = both(allowed, mask);
    } else {
      bias = cast(mask, precision);
    }
  }

  const Value scores = retype(scaled_scores(op, heads), precision);
  const double cap = op.number("softcap");
  const Value capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const Value masked = mask_scores(capped, allowed, bias, -kInfinity);
  const Value probabilities = attention_weights(masked, allowed, bias);
  const Value y = retype(weigh_values(probabilities, heads), type);

  const Values stages{scores, capped, masked, probabilities};
  const std::int64_t stage = op.integer("qk_matmul_output_mode");
  check(stage >= 0 && stage < std::ssize(stages), "expected qk_matmul_output_mode 0 to 3, found {}", stage);
  return {op.input(0).rank() == 3 ? merge_heads(y) : y, heads.key, heads.value, retype(stages[stage], type)};
}

/// A gate of LinearAttention as [batch, head, token, 1 or feature]; absent if the update rule has none.
Value state_gate(const Context& op, int position, std::string_view name, bool is_needed, const Value& keys) {
  check(op.has_input(position) == is_needed, "the update_rule '{}' {} {}", op.string("update_rule"),
        is_needed ? "needs" : "takes no", name);
  if (!is_needed) return {};
  const Value gate = cast(expect_rank(op.input(position), name, 3), ElementType::Float);
  return split_heads(gate, gate.size(2) == 1 ? 1 : keys.size(1), name);
}

/// Each head has a [key feature, value feature] matrix as its state. Every token updates it, and reads it.
Values lower_linear_attention(Context& op) {
  const auto input_heads = [&](int position, std::string_view name, std::string_view count) {
    return split_heads(cast(expect_rank(op.input(position), name, 3), ElementType::Float), op.integer(count),
                       count);
  };
  const Value values =
      input_heads(2, "value", op.integer("v_num_heads", 0) != 0 ? "v_num_heads" : "kv_num_heads");
  const Value keys = repeat_heads(input_heads(1, "key", "kv_num_heads"), values.size(1));
  const std::int64_t head_count = std::max(op.integer("q_num_heads"), values.size(1));
  const Value queries = repeat_heads(input_heads(0, "query", "q_num_heads"), head_count);
  const std::string_view rule = op.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const Value decay = state_gate(op, 4, "decay", rule.starts_with("gated"), keys);
  const Value rate = state_gate(op, 5, "beta", rule.ends_with("delta"), keys);

  const Shape shape{keys.size(0), keys.size(1), keys.size(3), values.size(3)};
  Value state = op.has_input(3) ? cast(expect_shape(op.input(3), "past_state", shape), ElementType::Float)
                                : op.build().full(ElementType::Float, shape, 0);
  check_unrolled_steps(keys.size(2));
  // They start with no token, which gives them their shapes where there is none.
  Values reads{op.build().full(ElementType::Float, {shape[0], head_count, 0, shape[3]}, 0)};
  Values states{slice(unsqueeze(state, {1}), 1, 0, 0)};
  for (std::int64_t token = 0; token < keys.size(2); ++token) {
    const auto row = [&](const Value& x) { return slice(x, 2, token, token + 1); };
    if (decay) state = state * swap_axes(exp(row(decay)), 2, 3);
    const Value update = rate ? (row(values) - matmul(row(keys), state)) * row(rate) : row(values);
    state = expect_shape(state + swap_axes(row(keys), 2, 3) * update, "the state", shape);
    reads.push_back(matmul(row(queries), repeat_heads(state, head_count)));
    states.push_back(unsqueeze(state, {1}));
  }
  const ElementType state_type = op.input(op.has_input(3) ? 3 : 0).type();
  return {retype(merge_heads(concat(reads, 2)) * score_scale(op, queries), op.input(0).type()),
          retype(state, state_type), op.has_output(2) ? retype(concat(states, 1), state_type) : Value()};
}

Value lower_flex_attention(Context& op) {
  const Heads heads{expect_rank(op.input(0), "Q", 4), expect_rank(op.input(1), "K", 4),
                    expect_rank(op.input(2), "V", 4)};
  const auto modified = [&](std::string_view modifier, const Value& x) {
    if (!op.has(modifier)) return x;
    const Values results = op.run(op.graph(modifier), {x});
    check(results.size() == 1, "expected one output of {}, found {}", modifier, results.size());
    return expect_shape(results[0], modifier, x.shape());
  };
  const ElementType precision = op.has("softmax_precision")
                                    ? load::element_type_numbered(op.integer("softmax_precision"))
                                    : working_type(heads);
  const Value scores = modified("score_mod", cast(scaled_scores(op, heads), precision));
  return retype(weigh_values(modified("prob_mod", softmax(scores, {-1})), heads), heads.query.type());
}

/// ONNX Runtime's masks: 0 or 1 for each key or each pair, or where each document's keys end and then start.
Value unpadded_keys(const Heads& heads, const Value& mask) {
  const std::int64_t batch = heads.query.size(0);
  if (mask.rank() == 2 || mask.rank() == 3) {
    mask.builder().expect_mask(mask);
    return unsqueeze(mask > 0, axes_between(1, 5 - mask.rank()));
  }
  if (mask.rank() != 1 || (mask.size() != batch && mask.size() != 2 * batch)) {
    unsupported(
        "expected a mask of rank 2 or 3, or {} or {} positions; found shape {}. Optimize the model for "
        "the CPU provider",
        batch, 2 * batch, to_string(mask.shape()));
  }
  Value before_end = keys_before(heads, slice(mask, 0, 0, batch));
  if (mask.size() == batch) return before_end;
  return both(before_end, logical_not(keys_before(heads, slice(mask, 0, batch, 2 * batch))));
}

/// What the com.microsoft operators share; gives [batch, token, head * feature].
Value attend(const Context& op, const Heads& heads, std::int64_t past, const Value& mask, const Value& bias) {
  if (op.flag("do_rotary") || op.flag("past_present_share_buffer")) {
    unsupported(
        "do_rotary and past_present_share_buffer serve GPU kernels. Optimize the model for the CPU provider");
  }
  const Value unbiased = scaled_scores(op, heads);
  Value scores = retype(unbiased, ElementType::Float);
  if (bias) scores = mask_scores(scores, {}, bias, 0);
  if (mask)
    scores = mask_scores(scores, unpadded_keys(heads, mask), {}, op.number("mask_filter_value", -10000));
  if (op.flag("unidirectional") && heads.query_count() > 1) {
    const Value is_earlier = key_positions(heads) <= query_positions(heads, static_cast<double>(past));
    scores = mask_scores(scores, is_earlier, {}, std::numeric_limits<float>::lowest());
  }
  return retype(merge_heads(weigh_values(softmax(scores, {-1}), heads)), unbiased.type());
}

/// For the operators that project their own input, and keep past keys and values in one tensor.
Values attend_to_self(const Context& op, const Values& projections, const Value& mask, const Value& past,
                      const Value& bias) {
  Heads heads{split_heads(op, projections[0], "num_heads"), split_heads(op, projections[1], "num_heads"),
              split_heads(op, projections[2], "num_heads")};
  const std::int64_t past_count = past ? prepend_past(heads, take(past, 0, 0), take(past, 0, 1)) : 0;
  return {attend(op, heads, past_count, mask, bias),
          op.has_output(1) ? stack({heads.key, heads.value}, 0) : Value()};
}

Integers projection_sizes(const Context& op) {
  const std::int64_t columns = expect_rank(op.input(1), "weights", 2).size(1);
  const Integers& given = op.integers("qkv_hidden_sizes");
  check(given.empty() || given.size() == 3, "expected three qkv_hidden_sizes, found {}", to_string(given));
  return given.empty() ? Integers(3, divide_evenly(columns, 3, "the number of projections")) : given;
}

Values lower_packed_attention(Context& op) {
  const Value x = expect_rank(op.input(0), "input", 3);
  const Integers sizes = projection_sizes(op);
  const Values biases = op.has_input(2) ? split(op.input(2), 0, sizes) : Values(3);
  // As three products, so that a later slice of the tokens can shrink the queries alone.
  Values projections = split(op.input(1), 1, sizes);
  for (int i = 0; i < 3; ++i) projections[i] = plus_optional(matmul(x, projections[i]), biases[i]);
  return attend_to_self(op, projections, op.optional_input(3), op.optional_input(4), op.optional_input(5));
}

Values lower_quantized_attention(Context& op) {
  const Value product =
      dequantized_matmul({expect_rank(op.input(0), "input", 3), op.input(3), op.optional_input(6)},
                         {op.input(1), op.input(4), op.optional_input(7)});
  const Value projected = retype(product + op.input(2), op.input(2).type());
  return attend_to_self(op, split(projected, 2, projection_sizes(op)), op.optional_input(5),
                        op.optional_input(8), {});
}

Values lower_multi_head_attention(Context& op) {
  if (!op.has_input(2) || op.has_input(8) || op.has_input(9) || op.has_output(3)) {
    unsupported(
        "packed inputs, shared caches and the qk output serve text generation and GPU kernels. Optimize "
        "the model for the CPU provider");
  }
  Values inputs{expect_rank(op.input(0), "query", 3), op.input(1), op.input(2)};
  if (op.has_input(3)) {
    const std::int64_t hidden = inputs[0].size(2);
    const Values biases = split(op.input(3), 0, {hidden, hidden, op.input(3).size() - 2 * hidden});
    // Keys and values that come with their heads have their bias already.
    for (int i = 0; i < 3; ++i) inputs[i] = inputs[i].rank() == 3 ? inputs[i] + biases[i] : inputs[i];
  }
  Heads heads{split_heads(op, inputs[0], "num_heads"), split_heads(op, inputs[1], "num_heads"),
              split_heads(op, inputs[2], "num_heads")};
  const std::int64_t past = prepend_past(heads, op.optional_input(6), op.optional_input(7));
  return {attend(op, heads, past, op.optional_input(4), op.optional_input(5)), heads.key, heads.value};
}

}  // namespace

void register_attention(Registry& registry) {
  registry.add("Attention", lower_attention, "A query whose keys are all masked out gives zeros");
  registry.expand("RotaryEmbedding");
  registry.add("LinearAttention", lower_linear_attention,
               "Unrolled, so the profile grows with the number of tokens");
  registry.add("ai.onnx.preview.FlexAttention", lower_flex_attention);
  const std::string_view for_cpu = "The forms that ONNX Runtime's CPU provider runs";
  registry.add("com.microsoft.Attention", lower_packed_attention, for_cpu);
  registry.add("com.microsoft.QAttention", lower_quantized_attention, for_cpu);
  registry.add("com.microsoft.MultiHeadAttention", lower_multi_head_attention,
               "Separate query, key and value; no shared cache and no `qk` output");
}

}  // namespace onnx2expr::ops
