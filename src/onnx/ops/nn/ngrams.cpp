#include <algorithm>

#include "onnx/ops/family.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::ops {
namespace {

Value pool_of(const Context& op) {
  const std::vector<std::string>& strings = op.strings("pool_strings");
  if (strings.empty()) return op.build().integers(op.integers("pool_int64s"));
  return op.build().constant(Tensor::from_strings({std::ssize(strings)}, strings));
}

/// How often each of the [gram, item] occurs in each of the [row, item], as [row, gram].
Value count_occurrences(const Context& op, const Value& rows, const Value& grams) {
  const std::int64_t length = grams.size(1);
  Value counts = op.build().full(ElementType::Float, {rows.size(0), grams.size(0)}, 0);
  if (length < op.integer("min_gram_length") || length > op.integer("max_gram_length")) return counts;
  const std::int64_t most_skipped = length == 1 ? 0 : op.integer("max_skip_count");
  for (std::int64_t skip = 0; skip <= most_skipped && (length - 1) * (skip + 1) < rows.size(1); ++skip) {
    const Value candidates = unsqueeze(windows(rows, {length}, {1}, {skip + 1}), {2});
    const Value matches = reduce(equal(candidates, grams), Aggregator::Min, {3});
    counts = counts + sum(cast(matches, ElementType::Float), {1});
  }
  return counts;
}

/// As [row, gram], in the pool's order: grams of one item, then of two, and so on.
Value count_pool(const Context& op, const Value& rows) {
  const Value pool = pool_of(op);
  const Integers starts = joined(op.integers("ngram_counts"), {pool.size()});
  check(starts.size() > 1 && starts.front() >= 0 && std::ranges::is_sorted(starts),
        "expected ngram_counts that rise from 0 to at most {}, found {}", pool.size(),
        to_string(op.integers("ngram_counts")));
  Values counts;
  for (std::int64_t length = 1; length < std::ssize(starts); ++length) {
    const Value items = slice(pool, 0, starts[length - 1], starts[length]);
    const std::int64_t gram_count = divide_evenly(items.size(), length, "the length of an n-gram");
    counts.push_back(count_occurrences(op, rows, reshape(items, {gram_count, length})));
  }
  return concat(counts, 1);
}

Value lower_tf_idf_vectorizer(Context& op) {
  const Value x = op.input(0);
  check(x.rank() == 1 || x.rank() == 2, "expected X of rank 1 or 2, found shape {}", to_string(x.shape()));
  Value counts = count_pool(op, x.rank() == 1 ? unsqueeze(x, {0}) : x);
  const Integers& columns = op.integers("ngram_indexes");
  check(!columns.empty() && std::ssize(columns) == counts.size(1) && std::ranges::min(columns) >= 0 &&
            std::ranges::max(columns) < limits::kCells,
        "expected a column in ngram_indexes for each of {} n-grams, found {} entries", counts.size(1),
        columns.size());
  const std::string_view mode = op.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = minimum(counts, 1);
  const std::vector<float>& weights = op.floats("weights");
  if (mode != "TF" && !weights.empty()) {
    check(weights.size() == columns.size(), "expected a weight for each of {} n-grams, found {}",
          columns.size(), weights.size());
    counts =
        counts * op.build().constant(ElementType::Float, {counts.size(1)}, {weights.begin(), weights.end()});
  }
  const Value zeros = op.build().full(ElementType::Float, {counts.size(0), std::ranges::max(columns) + 1}, 0);
  const Value y = scatter_elements(zeros, broadcast_to(op.build().integers(columns), counts.shape()), counts,
                                   1, Combine::Add);
  return x.rank() == 1 ? squeeze(y, {0}) : y;
}

}  // namespace

void register_ngrams(Registry& registry) { registry.add("TfIdfVectorizer", lower_tf_idf_vectorizer); }

}  // namespace onnx2expr::ops
