// Packages with parts for onnx(): they deploy with no warning, and rank as ONNX Runtime runs the whole model.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <ranges>

#include "onnx/load/file.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"
#include "verify/compare.hpp"
#include "verify/onnx_runtime.hpp"
#include "vespa_java/jvm.hpp"
#include "vespa_java/scores.hpp"
#include "vespa_java/serving.hpp"
#include "vespa_java/sources.hpp"

namespace onnx2expr::testing {
namespace {

/// Sixteenths from -1 to 1, which float16 and bfloat16 hold exactly.
Tensor cells(const Shape& shape, int seed, ElementType type = ElementType::Float) {
  std::vector<double> values(static_cast<std::size_t>(cell_count(shape)));
  for (double& value : values) {
    seed = ((seed * 75) + 74) % 65537;
    value = ((seed % 33) - 16) / 16.0;
  }
  return Tensor::from_doubles(type, shape, values);
}

/// Models of the same inputs, in one schema. The first output of each is its score.
class Schema {
 public:
  /// The first document has the query's values.
  Schema(std::vector<Source> sources, std::vector<NamedTensors> documents)
      : sources_(std::move(sources)), documents_(std::move(documents)) {
    require_harness();
    write_application(folder_.path(), sources_);
    for (NamedTensors& document : documents_) {
      for (const Source& source : sources_) {
        if (source.is_query) document[source.onnx] = documents_.front().at(source.onnx);
      }
    }
  }

  /// Each further output becomes a match feature.
  RankProfile add(const std::string& name, const std::string& bytes, Phase phase) {
    const load::Model model = load::load_bytes(bytes);
    const PackageOptions package{.directory = folder_.path(), .schema = kSourceSchema};
    CompileOptions options{.profile = {.name = name, .phase = phase}, .package = package};
    for (const Source& source : sources_)
      options.model.inputs[source.onnx] = {source.feature(), source.is_query ? source.type : ""};
    options.model.score = model.graph.outputs.front().name;
    for (const load::ValueInfo& output : model.graph.outputs | std::views::drop(1))
      options.model.match_features.push_back(output.name);
    const Program program = compile_bytes(bytes, options);
    program.write(package);
    CHECK(!program.profile().parts.empty());
    rankers_.emplace_back(name, program.profile().match_features,
                          verify::OnnxRuntime(model).run_each(documents_));
    return program.profile();
  }

  /// Adds the model for the first and the global phase, and a global phase of the user's that calls the
  /// first.
  RankProfile add_to_each_phase(const std::string& bytes) {
    add("global", bytes, Phase::Global);
    RankProfile first = add("first", bytes, Phase::First);
    write_file(folder_ / text("schemas/{}/users.profile", kSourceSchema),
               users_global_phase("first", first.score));
    rankers_.push_back(rankers_.back());
    rankers_.back().profile = "users";
    return first;
  }

  void check(verify::Tolerance tolerance = {.relative = 1e-4, .absolute = 1e-5}) const {
    std::vector<Search> searches;
    for (const Ranker& ranker : rankers_)
      searches.push_back({kSourceSchema, ranker.profile, query_of(sources_, documents_.front())});
    const Served served = serve(folder_.path(), feed_of(sources_, documents_), searches);
    REQUIRE(served.error == "");
    CHECK(served.warnings == std::vector<std::string>{});
    for (const auto& [ranker, result] : std::views::zip(rankers_, served.results)) {
      CAPTURE(ranker.profile);
      REQUIRE(result.error == "");
      REQUIRE(result.hits.size() == documents_.size());
      CHECK(result.hits.front().relevance != result.hits.back().relevance);
      for (const auto& [hit, expected] : std::views::zip(result.hits, ranker.expected)) {
        REQUIRE(expected.failure == "");
        const double score = expected.outputs.front().at(0);
        CAPTURE(hit.id, hit.relevance, score);
        CHECK(tolerance.allows(hit.relevance, score));
        for (const auto& [name, value] :
             std::views::zip(ranker.match_features, expected.outputs | std::views::drop(1)))
          CHECK(hit.match_features.at(name) == value.to_doubles());
      }
    }
  }

 private:
  struct Ranker {
    std::string profile;
    std::vector<std::string> match_features;
    std::vector<verify::Outcome> expected;
  };

  std::vector<Source> sources_;
  std::vector<NamedTensors> documents_;
  std::vector<Ranker> rankers_;
  TemporaryFolder folder_;
};

/// For the inputs `q` and `x`, which have this shape in the model and this type in Vespa.
Schema schema_of(const std::string& type, const Shape& shape, ElementType element_type = ElementType::Float) {
  std::vector<NamedTensors> documents;
  for (const int seed : {1, 2, 3})
    documents.push_back({{"q", cells(shape, 100, element_type)}, {"x", cells(shape, seed, element_type)}});
  return {{{"q", "q", type, true}, {"x", "x", type}}, std::move(documents)};
}

/// Only ONNX Runtime has `Inverse`. A matrix of `cells` plus `shift` has one, and so has `shift` alone.
std::string with_inverse(const std::string& nodes, ElementType type = ElementType::Float) {
  const Tensor shift = Tensor::from_doubles(type, {3, 3}, {4, 0, 0, 0, 4, 0, 0, 0, 4});
  return model_from_text(text("g ({}, {}) => (y) {{ {} y = ReduceSum <keepdims = 0> (z) }}",
                              declaration("q", shift), declaration("x", shift), nodes),
                         {{"shift", shift}});
}

constexpr const char* kMatrix = "tensor<float>(d0[3],d1[3])";
constexpr const char* kPrefix = "a = Add(x, shift) i = com.microsoft.Inverse(a) z = Mul(i, q)";
constexpr const char* kQueryTower = "a = Add(q, shift) i = com.microsoft.Inverse(a) z = Mul(i, x)";

TEST_CASE("An operator that only ONNX Runtime has reads each type of field", "[apps][parts]") {
  const std::string type = GENERATE(kMatrix, "tensor<float>(a[3],b[3])", "tensor<float>(x[9])",
                                    "tensor<bfloat16>(d0[3],d1[3])", "tensor(d0[1],d1[3],d2[3])");
  CAPTURE(type);
  Schema schema = schema_of(type, {3, 3});
  schema.add_to_each_phase(with_inverse("i = com.microsoft.Inverse(x) z = Mul(i, q)"));
  schema.check({.relative = 1e-3, .absolute = 1e-4});
}

TEST_CASE("Expressions go on from a prefix", "[apps][parts]") {
  Schema schema = schema_of(kMatrix, {3, 3});
  CHECK(schema.add_to_each_phase(with_inverse(kPrefix)).placement().ends_with("run the rest"));
  schema.check();
}

TEST_CASE("A query's tower is a part of its own on a content node", "[apps][parts]") {
  Schema schema = schema_of(kMatrix, {3, 3});
  const RankProfile first = schema.add_to_each_phase(with_inverse(kQueryTower));
  REQUIRE(first.parts.size() == 1);
  CHECK(first.parts.front().is_per_query);
  schema.check();
}

TEST_CASE("Parts read each other, and give several values", "[apps][parts]") {
  const std::string nodes = GENERATE(
      "a = Add(q, shift) i = com.microsoft.Inverse(a) m = Mul(i, x) b = Add(m, shift) z = "
      "com.microsoft.Inverse(b)",
      "a = Add(x, shift) i = com.microsoft.Inverse(a) b = Sub(x, shift) j = com.microsoft.Inverse(b) "
      "m = Mul(i, q) z = Sub(m, j)");
  CAPTURE(nodes);
  Schema schema = schema_of(kMatrix, {3, 3});
  schema.add_to_each_phase(with_inverse(nodes));
  schema.check();
}

TEST_CASE("A part computes in float16 and in doubles", "[apps][parts]") {
  const bool is_half = GENERATE(true, false);
  CAPTURE(is_half);
  const ElementType type = is_half ? ElementType::Float16 : ElementType::Double;
  Schema schema = schema_of(is_half ? kMatrix : "tensor(d0[3],d1[3])", {3, 3}, type);
  schema.add_to_each_phase(with_inverse(kPrefix, type));
  schema.check({.relative = 0, .absolute = is_half ? 2e-3 : 1e-12});
}

TEST_CASE("Integers, bools and scalars go into a part and out of it exactly", "[apps][parts]") {
  const auto document = [](const std::vector<std::int64_t>& ids, std::int64_t key,
                           const std::vector<std::int64_t>& flags) {
    return NamedTensors{{"ids", Tensor::from_int64s(ElementType::Int32, {3}, ids)},
                        {"key", int64s({}, {key})},
                        {"flags", Tensor::from_int64s(ElementType::Bool, {3}, flags)}};
  };
  // No float holds these, nor most hashes.
  Schema schema(
      {{"ids", "ids", "tensor(x[3])"}, {"key", "key", "long"}, {"flags", "flags", "tensor<int8>(d0[3])"}},
      {document({16777217, -5, 2147483647}, (1LL << 40) + 1, {1, 0, 1}), document({0, 1, 2}, -7, {0, 1, 1})});
  schema.add_to_each_phase(model_from_text(R"(
      g (int32[3] ids, int64 key, bool[3] flags) => (y, hashes, is_negative) <int32 zero = {0}> {
        hashes = com.microsoft.MurmurHash3 <positive = 0> (ids)
        is_negative = Less(hashes, zero)
        is_kept = Xor(is_negative, flags)
        other = com.microsoft.MurmurHash3 <positive = 0> (key)
        chosen = Where(is_kept, hashes, other)
        wide = Cast <to = 11> (chosen)
        y = ReduceSum <keepdims = 0> (wide)
      })"));
  schema.check({.relative = 0, .absolute = 0});
}

TEST_CASE("A network is one call in the global phase, and its score the only output", "[apps][parts]") {
  constexpr std::int64_t kWidth = 64;
  const std::string type = GENERATE("tensor<float>(d0[1],d1[64])", "tensor<float>(x[64])");
  CAPTURE(type);
  Schema schema = schema_of(type, {1, kWidth});
  const std::string model = model_from_text(
      "g (float[1,64] q, float[1,64] x) => (y) { both = Concat <axis = 1> (q, x) a = MatMul(both, first) "
      "h = Tanh(a) b = MatMul(h, second) k = Relu(b) y = MatMul(k, third) }",
      {{"first", cells({2 * kWidth, 256}, 4)},
       {"second", cells({256, kWidth}, 5)},
       {"third", cells({kWidth, 1}, 6)}});
  const RankProfile profile = schema.add("m", model, Phase::Global);
  REQUIRE(profile.parts.size() == 1);
  CHECK(profile.parts.front().nodes.size() == 6);
  CHECK(profile.parts.front().outputs.size() == 1);
  // Java's reshaping would take a third of the time of a small network.
  CHECK(!profile.text().contains(" * "));
  schema.check({.relative = 1e-4, .absolute = 1e-3});
}

TEST_CASE("The container feeds long features to a part as they are", "[apps][parts]") {
  const std::string type = GENERATE("tensor<float>(d0[512])", "tensor<bfloat16>(d0[1],d1[512])");
  CAPTURE(type);
  Schema schema = schema_of(type, {1, 512});
  const std::string model = model_from_text(
      "g (float[1,512] q, float[1,512] x) => (y) { both = Mul(q, x) a = MatMul(both, first) "
      "h = Tanh(a) y = MatMul(h, second) }",
      {{"first", cells({512, 16}, 4)}, {"second", cells({16, 1}, 5)}});
  const RankProfile profile = schema.add("m", model, Phase::Global);
  CHECK(profile.text().contains("input in0: query(q)"));
  CHECK(profile.text().contains("input in1: attribute(x)"));
  schema.check();
}

TEST_CASE("The container feeds short values to a part as one", "[apps][parts]") {
  std::vector<NamedTensors> documents;
  for (const int seed : {1, 2}) {
    documents.push_back({{"q", cells({1, 4}, 9)},
                         {"x", cells({2, 2}, seed)},
                         {"n", int64s({1}, {16777216 + seed})},
                         {"s", cells({}, seed + 5)}});
  }
  Schema schema({{"q", "q", "tensor<float>(d0[1],d1[4])", true},
                 {"x", "x", "tensor<bfloat16>(k[4])"},
                 {"n", "n", "long"},
                 {"s", "s", "float"}},
                documents);
  const std::string model = model_from_text(
      "g (float[1,4] q, float[2,2] x, int64[1] n, float s) => (y) <int64[2] row = {1, 4}> { "
      "hash = com.microsoft.MurmurHash3 <positive = 0> (n) wide = Cast <to = 1> (hash) c = Cos(wide) "
      "flat = Reshape(x, row) d = Sub(flat, q) e = Mul(d, c) f = Add(e, s) a = MatMul(f, first) h = Tanh(a) "
      "y = MatMul(h, second) }",
      {{"first", cells({4, 512}, 4)}, {"second", cells({512, 1}, 5)}});
  const RankProfile profile = schema.add("m", model, Phase::Global);
  REQUIRE(profile.parts.size() == 1);
  CHECK(profile.parts.front().inputs.size() == 1);
  schema.check({.relative = 1e-4, .absolute = 1e-4});
}

TEST_CASE("A part may read an onnx-model of the user's, whatever its name", "[apps][parts]") {
  require_harness();
  const TemporaryFolder folder;
  const std::vector<Source> sources{{"q", "q", kMatrix}, {"x", "x", kMatrix}};
  write_application(folder.path(), sources);
  write_file(folder / "files/negate.onnx",
             model_from_text("g (float[3,3] v) => (float[3,3] w) { w = Neg(v) }"));
  const std::string model = with_inverse("i = com.microsoft.Inverse(x) z = Mul(i, q)");
  const PackageOptions package{.directory = folder.path(), .schema = kSourceSchema};
  std::vector<Search> searches;
  // Deployment goes by the hashes of the names.
  for (const std::string name : {"a", "d", "h", "l", "o"}) {
    write_file(folder / text("schemas/doc/with_{}.profile", name), text(R"(rank-profile with_{0} {{
      onnx-model {0} {{
        file: files/negate.onnx
        input v: attribute(x)
        output w: w
      }}
      function negated() {{
        expression: onnx({0}).w
      }}
    }})",
                                                                        name));
    searches.push_back({kSourceSchema, "m_" + name});
    compile_bytes(model, {.model = {.inputs = {{"x", {"negated"}}}},
                          .profile = {.name = "m_" + name, .inherits = {"with_" + name}},
                          .package = package})
        .write(package);
  }
  const Tensor diagonal = floats({3, 3}, {1, 0, 0, 0, 2, 0, 0, 0, 4});
  const NamedTensors document{{"q", floats({3, 3}, std::vector(9, 1.0))}, {"x", diagonal}};
  const Served served = serve(folder.path(), feed_of(sources, {&document, 1}), searches);
  REQUIRE(served.error == "");
  for (const SearchResult& result : served.results) CHECK(result.hits.at(0).relevance == -1.75);
}

TEST_CASE("Models in one schema keep their parts apart", "[apps][parts]") {
  const Phase phase = GENERATE(Phase::First, Phase::Second, Phase::Global);
  CAPTURE(phase);
  Schema schema = schema_of(kMatrix, {3, 3});
  // The plain name for both parts is m_query_part, and Vespa wants a schema's names to differ.
  schema.add("m", with_inverse(kQueryTower), phase);
  schema.add("m_query", with_inverse(kPrefix), phase);
  schema.add("twin", with_inverse(kPrefix), phase);
  schema.check();
}

}  // namespace
}  // namespace onnx2expr::testing
