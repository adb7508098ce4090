#include <algorithm>
#include <map>
#include <optional>

#include "data/reading.hpp"
#include "data/served_cases.hpp"

namespace onnx2expr::testing {
namespace {

/// A query's body in a file.
class Query {
 public:
  explicit Query(const std::string& body) { write_file(folder_ / "query.json", body); }
  DataOptions options() const { return {.query_file = folder_ / "query.json"}; }

 private:
  TemporaryFolder folder_;
};

TEST_CASE("Fields and queries are read as Vespa reads them") {
  for (const ServedCase& served : served_cases()) {
    CAPTURE(served.name);
    const TemporaryFolder folder;
    served.write(folder.path());
    const Query query(served.body());
    CHECK(Reading(open_package(folder.path()), "f.jsonl", served.feed(), query.options()).scores() ==
          served.scores());
  }
}

constexpr std::string_view kShop = R"(schema item {
  document item {
    field price type int { indexing: attribute }
    field sale type bool { indexing: attribute }
    field colour type string { indexing: attribute }
    field tags type weightedset<string> { indexing: attribute }
    field bits type tensor<int8>(x[1]) { indexing: attribute }
    field title type string {
      indexing: index
      index: enable-bm25
    }
  }
  field length type int { indexing: input title | hash | attribute }
  rank-profile base {
    inputs {
      query(boost) double: 3
      query(colour) string
    }
    function price() { expression: 2 * attribute(price) }
    function scaled(v, by) { expression: v * by }
    function colour() { expression: if(attribute(sale), attribute(colour), "plain") }
    function unpacked() { expression: unpack_bits(attribute(bits)) }
    first-phase { expression: scaled(price, query(boost)) }
  }
  rank-profile phased inherits base {
    second-phase { expression: firstPhase + attribute(tags,new).weight }
    global-phase { expression: price + 0.5 }
  }
  rank-profile text inherits base {
    first-phase { expression: bm25(title) + attribute(length) }
  }
}
)";

class Shop {
 public:
  Shop() {
    write_file(folder_ / "schemas/item.sd", kShop);
    write_file(folder_ / "schemas/shop.sd", "schema shop {\n  document shop {\n  }\n}\n");
  }

  const std::string& path() const { return folder_.path(); }
  Program open(const std::string& name, std::optional<Phase> phase = {}) const {
    return open_package(path(), name, phase);
  }

  /// Adds a model, and returns it as it was compiled.
  Program add(std::string_view model, const ModelOptions& options, const ProfileOptions& profile) const {
    const PackageOptions package{.directory = path(), .schema = "item"};
    Program program =
        compile_bytes(model_from_text(model), {.model = options, .profile = profile, .package = package});
    program.write(package);
    return program;
  }

 private:
  TemporaryFolder folder_;
};

const std::string kFeed =
    R"({"put": "id:n:item::1", "fields": {"price": 5, "sale": true, "colour": "red", "tags": {"new": 7}, "bits": [3]}}
{"put": "id:n:item::2", "fields": {"price": 1, "colour": "red"}}
)";
constexpr std::string_view kSum =
    "g (float[1,3] x) => (y) <float[3,1] w = {100, 10, 1}> { y = MatMul(x, w) }";

Scores scores_of(const Program& program, const DataOptions& options = {}) {
  return Reading(program, "f.jsonl", kFeed, options).scores();
}

TEST_CASE("Any profile is scored by its last phase, or by a chosen one") {
  const Shop shop;
  CHECK(scores_of(shop.open("base")) == Scores{30, 6});
  CHECK(scores_of(shop.open("item.base"), {.query = {{"boost", floats({}, {1})}}}) == Scores{10, 2});
  CHECK(scores_of(shop.open("item.phased")) == Scores{10.5, 2.5});
  CHECK(scores_of(shop.open("item.phased", Phase::Second)) == Scores{37, 6});
  CHECK(scores_of(shop.open("item.phased", Phase::First)) == Scores{30, 6});
  CHECK(shop.open("base").evaluate({{"price", floats({2}, {1, 2})}}).scores.to_doubles() == Scores{6, 12});
  CHECK(std::ranges::contains(shop.open("base").input_files(), shop.path() + "/schemas/item.sd"));

  check_error([&] { shop.open(""); }, ErrorKind::BadOption, {"several profiles", "'item.base'", "--name"});
  check_error([&] { shop.open("item.bsae"); }, ErrorKind::BadOption, {"did you mean 'item.base'"});
  check_error([&] { shop.open("item.base", Phase::Second); }, ErrorKind::BadOption, {"no second phase"});
}

TEST_CASE("What only Vespa can compute must come with the data") {
  const Shop shop;
  const Program program = shop.open("text");
  Reading(program, "f.jsonl", kFeed).check_refused({"Only Vespa can compute 'bm25(title)'"});
  Reading(program, "f.jsonl", kFeed, {.query = {{"bm25(title)", floats({}, {1})}}})
      .check_refused({"no field for 'attribute(length)'", "derives or imports"});
  CHECK(Reading(program, "f.jsonl", R"({"id": "id:n:item::1", "fields": {"length": 4}})",
                {.query = {{"bm25(title)", floats({}, {0.5})}}})
            .scores() == Scores{4.5});
}

TEST_CASE("A model reads a feed through the functions that it inherits") {
  const Shop shop;
  const Program compiled = shop.add(kSum, {.features = {{"x", {"price", "attribute(sale)", "query(boost)"}}}},
                                    {.name = "m", .inherits = {"base"}});
  for (const Program& program : {compiled, shop.open("m")}) {
    CHECK(scores_of(program) == Scores{1013, 203});
    // In a table or a match feature, the function's name stands for its value.
    CHECK(Reading(program, "t.csv", "price,sale\n5,1\n").scores() == Scores{513});
    CHECK(Reading(program, "r.json",
                  R"({"relevance": 0, "fields": {"price": 1, "sale": true, "matchfeatures": {"price": 7}}})")
              .scores() == Scores{713});
  }
  CHECK(Reading(compiled, "f.jsonl", kFeed).report().verdict == Verdict::Verified);

  shop.add("g (float[8] x) => (y) { y = ReduceSum(x) }",
           {.inputs = {{"x", {"unpacked", "tensor<float>(x[8])"}}}}, {.name = "bits", .inherits = {"base"}});
  CHECK(scores_of(shop.open("bits")) == Scores{2, 0});
}

TEST_CASE("A profile around a model is scored whole") {
  const Shop shop;
  const ModelOptions options{.features = {{"x", {"attribute(price)", "attribute(sale)", "query(boost)"}}}};
  shop.add(kSum, options, {.name = "m", .phase = Phase::Second, .inherits = {"base"}});
  write_file(shop.path() + "/schemas/item/mine.profile",
             "rank-profile mine inherits m {\n  second-phase {\n    expression: m_score + price\n  }\n}\n");
  CHECK(scores_of(shop.open("m")) == Scores{513, 103});
  CHECK(scores_of(shop.open("m", Phase::First)) == Scores{30, 6});
  CHECK(scores_of(shop.open("item.mine")) == Scores{523, 105});

  // Vespa returns the score of the later phase that this one inherits.
  shop.add(kSum, options, {.name = "early", .inherits = {"phased"}});
  CHECK(scores_of(shop.open("early")) == Scores{10.5, 2.5});
  CHECK(scores_of(shop.open("early", Phase::First)) == Scores{513, 103});
}

TEST_CASE("A category may come from a function, or from the query") {
  constexpr std::string_view kEncoder = R"(g (string[1] c) => (y) {
    y = ai.onnx.ml.LabelEncoder <keys_strings = ["red", "plain", "30d"], values_floats = [1.0, 2.0, 3.0], default_float = 9.0> (c) })";
  const Shop shop;
  const Program picked =
      shop.add(kEncoder, {.inputs = {{"c", {"colour"}}}}, {.name = "m", .inherits = {"base"}});
  CHECK(scores_of(shop.open("m")) == Scores{1, 2});
  CHECK(Reading(picked, "f.jsonl", kFeed).report().verdict == Verdict::Verified);

  const Program asked =
      shop.add(kEncoder, {.inputs = {{"c", {"query(colour)"}}}}, {.name = "q", .inherits = {"base"}});
  for (const auto& [category, score] :
       std::map<std::string, double>{{"30d", 3}, {"30.0", 3}, {"'red", 1}, {"", 9}}) {
    CAPTURE(category);
    const Tensor value = Tensor::from_strings({1}, {category});
    const Query query(text(R"json({{"input.query(colour)": "{}"}})json", category));
    CHECK(scores_of(asked, query.options()) == Scores{score, score});
    CHECK(scores_of(asked, {.query = {{"colour", value}}}) == Scores{score, score});
    CHECK(asked.evaluate({{"c", value}}).scores.to_doubles() == Scores{score});
  }
}

TEST_CASE("A query that Vespa would refuse, or would not read, is an error") {
  const Shop shop;
  const Program program = shop.open("base");
  for (const auto& [body, message] : std::map<std::string, std::string_view>{
           {R"json({"input.query(boost)": "high"})json", "only a number"},
           {R"json({"queryProfile": "boosted"})json", "may set query(boost)"},
           {R"json({"query(boost)": 2})json", "write 'input.query(boost)'"},
           {R"json({"input.query(boost)": 2, "input": {"query(boost)": 3}})json", "two different values"}}) {
    const Query query(body);
    Reading(program, "f.jsonl", kFeed, query.options()).check_refused({"query.json", message});
  }
}

TEST_CASE("Only documents of the profile's own type are scored") {
  const Shop shop;
  const Program program = shop.open("base");
  const std::string other = R"({"put": "id:n:shop::1", "fields": {"price": 9}})"
                            "\n";
  Reading mixed(program, "f.jsonl", other + kFeed + R"({"update": "id:n:user:g=a:1", "fields": {}})");
  CHECK(mixed.scores() == Scores{30, 6});
  CHECK(mixed.ids == std::vector<std::string>{"id:n:item::1", "id:n:item::2"});
  check_mentions(mixed.notes, {"skipped 2 documents of the type 'shop', 'user'"});
  Reading(program, "f.jsonl", other).check_refused({"ranks documents of the type 'item'", "'shop'"});
  CHECK(Reading(program, "r.json", R"({"root": {"children": [
      {"id": "index:c/0/a", "relevance": 0, "fields": {"sddocname": "shop", "price": 9}},
      {"id": "index:c/0/b", "relevance": 0, "fields": {"sddocname": "item", "price": 1}}]}})")
            .scores() == Scores{6});

  Reading foreign(program, "f.jsonl", R"({"put": "id:n:product::1", "fields": {"price": 9}})");
  CHECK(foreign.scores() == Scores{54});
  check_mentions(foreign.notes, {"no schema 'product'"});
}

TEST_CASE("A model in an application that cannot be read scores tables, but no feed") {
  const Shop shop;
  shop.add(kSum, {.features = {{"x", {"attribute(price)", "attribute(sale)", "1"}}}}, {.name = "m"});
  write_file(shop.path() + "/schemas/item.sd", "schema item {");
  CHECK(Reading(shop.open("m"), "t.csv", "price,sale\n5,1\n").scores() == Scores{511});
  Reading(shop.open("m"), "f.jsonl", kFeed).check_refused({"cannot be read", "item.sd"});
}

TEST_CASE("A sample query and a sample document are read, whatever their size") {
  for (const int cells : {2, 2000}) {
    const Program program = compile_bytes(
        model_from_text(
            text("g (float[1,{0}] a, float[1,{0}] b) => (y) {{ p = Mul(a, b) y = ReduceSum(p) }}", cells)),
        {.model = {.inputs = {{"a", {"query(a)"}}}}});
    const Query query(program.profile().sample_query());
    const Scores scores =
        Reading(program, "f.json", program.profile().sample_document(), query.options()).scores();
    REQUIRE(scores.size() == 1);
    CHECK(scores.front() >= 1);
  }
}

}  // namespace
}  // namespace onnx2expr::testing
