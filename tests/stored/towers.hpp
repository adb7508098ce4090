#pragma once

#include <cmath>

#include "onnx2expr/feed.hpp"
#include "stored/feeds.hpp"
#include "support/onnx_text.hpp"

namespace onnx2expr::testing {

inline Tensor weights(const Shape& shape, int seed) {
  std::vector<double> cells(static_cast<std::size_t>(cell_count(shape)));
  for (const auto& [position, cell] : std::views::enumerate(cells))
    cell = std::sin(static_cast<double>((position * position % 9973) + seed)) / std::sqrt(shape.front());
  return floats(shape, cells);
}

/// `head` makes `y` from the vectors `u` and `v` of the towers over `q` and `d`, and perhaps from `extra`.
inline std::string towers(const std::string& head, int document_seed = 1, int query_seed = 2) {
  return model_from_text(
      text(
          R"(g (float[1,4] q, float[1,4] d{}) => (y) <int64[1] last = {{1}}, float one = {{1}}, float tiny = {{1e-12}}> {{
                u = MatMul(q, wq)  a = MatMul(d, w1)  b = Tanh(a)  c = MatMul(b, w2)  v = Tanh(c)  {} }})",
          head.contains("extra") ? ", float[1,1] extra" : "", head),
      {{"wq", weights({4, 8}, query_seed)},
       {"w1", weights({4, 128}, document_seed)},
       {"w2", weights({128, 8}, 3)},
       {"wb", weights({128, 1}, 4)},
       {"top", weights({8, 1}, 5)}});
}

inline constexpr const char* kDot = "p = Mul(u, v)  y = ReduceSum(p, last)";

/// A package in a folder of its own, whose model `m` stores `d`.
struct Towers {
  explicit Towers(const std::string& model, ModelOptions given = {}) : options{.model = std::move(given)} {
    options.model.inputs["q"] = {"query(q)"};
    if (options.model.store.empty()) options.model.store = {"d"};
    options.profile.name = "m";
    options.package = PackageOptions{directory};
    retrain(model);
  }

  void retrain(const std::string& model) {
    write_file(folder / "m.onnx", model);
    program = compile(folder / "m.onnx", options);
    program->write({directory});
  }

  const RankProfile& profile() const { return program->profile(); }
  std::string prepared(const std::string& feed, bool update = false) const {
    return Feeder(directory).prepare(feed, {.update = update});
  }

  /// What `eval` gives.
  std::vector<double> scores(const std::string& feed, const std::string& query,
                             const std::string& name = "m") const {
    write_file(folder / "feed.jsonl", feed);
    std::vector<double> all;
    open_package(directory, name)
        .evaluate({.paths = {folder / "feed.jsonl"}, .query_body = query},
                  [&](const Block& block) { all.append_range(block.results.scores.to_doubles()); });
    return all;
  }

  TemporaryFolder folder;
  std::string directory = folder / "app";
  CompileOptions options;
  std::optional<Program> program;
};

inline constexpr const char* kQuery = R"json({"input.query(q)": [[0.5, -1, 2, 0.25]]})json";
inline constexpr const char* kDocuments = R"({"put":"id:n:m::1","fields":{"d":[1,2,3,0]}}
{"put":"id:n:m::2","fields":{"d":[-0.5,0.25,1e-30,4]}}
{"put":"id:n:m::3","fields":{}}
)";

/// The feed with other values in its stored work. A score shows that if and only if it reads them.
inline std::string spoiled(std::string feed) {
  for (const char* role : {"_stored_", "_angular_", "_dotproduct_", "_euclidean_"}) {
    for (std::size_t at = feed.find(role); at != std::string::npos; at = feed.find(role, at)) {
      at = feed.find('"', feed.find('{', at) + 2) + 2;
      if (feed[at] == '"') {
        while (feed[++at] != '"') feed[at] = '4';
      } else if (feed[at + 1] == '"') {
        at = feed.find_first_not_of('[', feed.find(':', at) + 1);
        feed.replace(at, feed.find_first_of(",]}", at) - at, "77");
      }
    }
  }
  return feed;
}

inline std::string with_replaced(std::string words, std::string_view old, std::string_view now) {
  return words.replace(words.find(old), old.size(), now);
}

}  // namespace onnx2expr::testing
