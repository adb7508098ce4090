#include "package/writing/package.hpp"

#include <sys/resource.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <filesystem>
#include <thread>

#include "io/files.hpp"
#include "io/transaction.hpp"
#include "package/application.hpp"
#include "package/package_folder.hpp"
#include "package/read_back.hpp"
#include "support/files.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr std::string_view kUserSchema = R"(# A } in a comment closes nothing.
schema shop inherits base {
    document shop inherits base
    {
        field x type tensor<float>(k[3]) { indexing: attribute | summary }
        field tags type tensor<float>(tag{}) { indexing: attribute }
        field emb type tensor<bfloat16>(x[384]) {
            indexing {
                input emb | attribute emb;
            }
        }
        field title type string { indexing: index }  # not an attribute
        field colour type string { indexing: attribute }
        field maker type reference<brand> { indexing: attribute }
    }
    import field maker.rating as rating {}
    rank-profile text {
        inputs {
            query(q) tensor<float>(j[2]): [1, 2]
        }
        function wide() { expression: concat(narrow, narrow, x) }
        function narrow() { expression: cell_cast(attribute(emb), float) }
        function ids() { expression: tokenInputIds(32, query(words), attribute(words)) }
        function mapped() { expression: attribute(tags) }
        function m_y() { expression: if(attribute(a) < 1, 2, 3) }
        first-phase { expression: m_y + attribute(tags){tag:"#"} }
    }
    rank-profile trees inherits text {
        second-phase {
            expression {
                xgboost("old.json")
            }
        }
    }
    rank-profile child inherits trees {}
}
)";

class Application : public PackageFolder {
 public:
  void add_user_files() const {
    write_file(folder / "services.xml", "<services/>");
    write_file(folder / "schemas/shop.sd", kUserSchema);
    write_file(folder / "schemas/brand.sd",
               "schema brand { document brand { field rating type float { indexing: attribute } } }");
    write_file(folder / "schemas/base.sd",
               "schema base { document base { field a type float { indexing: attribute } } }");
  }
};

TEST_CASE_METHOD(Application, "a whole application has all its files, the same on every run") {
  const RankProfile profile = compile(small_ranker());
  CHECK(paths() == Paths{profile.constants.at(0).file, "onnx2expr/m/m.files", "onnx2expr/m/m.json",
                         "schemas/m.sd", "schemas/m/m.profile", "services.xml"});
  CHECK(profile.notes.empty());
  CHECK_THAT(files()["schemas/m.sd"], ContainsSubstring("field x type tensor<float>(k[3])"));
  CHECK(files()["onnx2expr/m/m.json"] == profile.manifest());
  CHECK(profile.sample_document() == R"({"put": "id:sample:m::1", "fields": {"x": [1,1,1]}})");
  CHECK(profile.sample_query() ==
        R"x({"yql": "select * from m where true", "ranking.profile": "m", "input.query(q)": "[1,1]"})x");

  const Application other;
  other.compile(small_forest());
  other.compile(small_ranker());
  CHECK(other.files() == files());
}

TEST_CASE_METHOD(Application, "a package reads back in each form") {
  for (const ProgramText& text : {small_ranker(), long_sum()}) {
    for (const ConstantFormat format : {ConstantFormat::Json, ConstantFormat::JsonLz4, ConstantFormat::Tbf}) {
      const RankProfile profile = compile(text, {.name = "m"}, {.constants = format});
      const package::StoredModel stored = package::read_package(folder.path());
      CHECK(vespa::print(stored.program.score) == vespa::print(text.program.score));
      CHECK(vespa::print(package::read_back(profile).score) == vespa::print(text.program.score));
      CHECK(stored.profile.manifest() == profile.manifest());
      CHECK(files().size() == 6);
    }
  }
  CHECK(paths("schemas/m.m.y.", ".expression").size() == 1);
}

TEST_CASE_METHOD(Application, "a damaged package is an error that names the file") {
  CHECK_THAT(error_of([&] { package::read_package(folder.path()); }), ContainsSubstring("onnx2expr compile"));
  const std::string constant = compile(small_ranker()).constants.at(0).file;
  const Files whole = files();
  const std::vector<std::array<std::string, 3>> damages{
      {constant, R"({"values":[1]})", constant},
      {"onnx2expr/m/m.json", "{", "expected a manifest"},
      {"onnx2expr/m/m.json", R"({"format_version": 2})", "format 2"},
      {"onnx2expr/m/m.json", R"({"format_version": 1, "phase": "first", "file": "../x"})", "a path inside"},
      {"schemas/m/m.profile", "rank-profile m {", "m.profile"},
      {"schemas/m/m.profile", "rank-profile m {}", "lacks the function"},
  };
  for (const auto& [path, content, message] : damages) {
    write_file(folder / path, content);
    CHECK_THAT(error_of([&] { package::read_package(folder.path()); }), ContainsSubstring(message));
    write_file(folder / path, whole.at(path));
  }
}

TEST_CASE_METHOD(Application, "models coexist, and each replaces only its own files") {
  add_user_files();
  const Files users = files();
  compile(small_ranker(1), {.name = "a"}, {.schema = "shop"});
  const Files with_first = files();
  compile(small_ranker(2), {.name = "b"}, {.schema = "shop"});
  CHECK(paths("constants/").size() == 2);
  compile(long_sum(), {.name = "b"}, {.schema = "shop"});
  CHECK(paths("constants/").size() == 1);
  for (const auto& [path, content] : with_first) CHECK(files()[path] == content);
  for (const auto& [path, content] : users) CHECK(files()[path] == content);

  CHECK(package::read_package(folder.path(), "a").program.inputs.size() == 2);
  CHECK(package::read_package(folder.path(), "shop.b").program.inputs.size() == 1);
  CHECK_THAT(error_of([&] { package::read_package(folder.path()); }),
             ContainsSubstring("'shop.a', 'shop.b'"));
}

TEST_CASE_METHOD(Application, "whole applications share a folder") {
  compile(small_ranker(), {.name = "a"});
  compile(small_forest(), {.name = "b"});
  compile(small_ranker(2), {.name = "a"});
  CHECK_THAT(files()["services.xml"], ContainsSubstring(R"(type="a")") && ContainsSubstring(R"(type="b")"));

  // Once another model needs its fields, a schema stays as it is.
  compile(small_ranker(3), {.name = "c"}, {.schema = "a"});
  const std::string schema = files()["schemas/a.sd"];
  CHECK_THAT(refusal(small_forest(), {.name = "a"}), ContainsSubstring("field a type double"));
  compile(small_ranker(), {.name = "a"}, {.schema = "a"});
  CHECK(files()["schemas/a.sd"] == schema);
  CHECK(files().contains("services.xml"));
}

TEST_CASE_METHOD(Application, "the user's files are never overwritten or removed") {
  SECTION("an application of their own") {
    add_user_files();
    CHECK_THAT(refusal(small_ranker()), ContainsSubstring("--schema"));
    CHECK_THAT(refusal(small_ranker(), {.name = "text"}, {.schema = "shop"}),
               ContainsSubstring("already defines"));
    CHECK_THAT(refusal(small_ranker(), {}, {.schema = "shpo"}), ContainsSubstring("'base', 'brand', 'shop'"));
    write_file(folder / "schemas/shop/m.profile", "rank-profile m {}");
    CHECK_THAT(refusal(small_ranker(), {.name = "m"}, {.schema = "shop"}),
               ContainsSubstring("not written for this"));
  }
  SECTION("an edited profile") {
    compile(small_ranker());
    write_file(folder / "schemas/m/m.profile", "# Mine\n" + files()["schemas/m/m.profile"]);
    CHECK_THAT(refusal(small_ranker(2)), ContainsSubstring("has been edited"));
  }
  SECTION("an edited schema, services.xml or stale constant") {
    compile(small_ranker());
    const Paths edited{"services.xml", "schemas/m.sd", paths("constants/").at(0)};
    for (const std::string& path : edited) write_file(folder / path, files()[path] + "\n");
    Files before = files();
    compile(small_ranker(2), {.name = "m"}, {.constants = ConstantFormat::Tbf});
    for (const std::string& path : edited) CHECK(files()[path] == before[path]);
  }
  SECTION("a list of files that leads out of the package") {
    compile(small_ranker());
    write_file(folder / "onnx2expr/m/m.files", files()["onnx2expr/m/m.files"] + "0  ../other\n");
    CHECK_THAT(refusal(small_ranker(2)), ContainsSubstring("a path inside"));
  }
}

TEST_CASE_METHOD(Application, "types come from the user's schema, and a mismatch is reported") {
  add_user_files();
  const PackageOptions shop{.directory = folder.path(), .schema = "shop"};
  const auto reading = [](const std::string& field, const std::string& type, ElementType element) {
    ProgramText text;
    text.input(field, type).output("y", field).program.inputs[0].element_type = element;
    return text;
  };
  const auto error = [&](const ProgramText& text) { return refusal(text, {}, shop); };
  CHECK_THAT(error(reading("x", "tensor<float>(k[4])", ElementType::Float)),
             ContainsSubstring("tensor<float>(k[3])"));
  CHECK_THAT(error(reading("tags", "double", ElementType::Float)), ContainsSubstring("tag{}"));
  CHECK_THAT(error(reading("colour", "double", ElementType::Float)),
             ContainsSubstring("declares it as string"));
  CHECK_THAT(error(reading("a", "double", ElementType::String)), ContainsSubstring("as a string"));
  CHECK_THAT(error(reading("a", "double", ElementType::Int64)), ContainsSubstring("would round"));
  CHECK_THAT(error(reading("title", "double", ElementType::String)), ContainsSubstring("not an attribute"));
  CHECK(compile(reading("rating", "double", ElementType::Float), {}, shop).notes.empty());
  CHECK(compile(reading("emb", "tensor<bfloat16>(x[384])", ElementType::Float), {}, shop).notes.empty());
  CHECK_THAT(error(reading("age", "double", ElementType::Int64)), ContainsSubstring("field age type long"));

  const auto calling = [](const std::string& function) {
    return ProgramText().input("v", "tensor<float>(x[384])", function).output("y", "v");
  };
  CHECK(compile(calling("narrow"), {.inherits = {"text"}}, shop).notes.empty());
  CHECK_THAT(refusal(calling("wide"), {.inherits = {"text"}}, shop), ContainsSubstring("x[768]"));
  CHECK_THAT(refusal(calling("mapped"), {.inherits = {"text"}}, shop), ContainsSubstring("tag{}"));
}

TEST_CASE_METHOD(Application, "an inherited profile keeps its scores") {
  add_user_files();
  const PackageOptions shop{.schema = "shop"};
  const RankProfile ranker = compile(small_ranker(), {.name = "m", .inherits = {"text"}}, shop);
  CHECK(ranker.score == "m_y_2");
  CHECK_THAT(ranker.text(), !ContainsSubstring("inputs"));

  CHECK(compile(small_forest(), {.name = "m", .inherits = {"text", "default"}}, shop).properties.size() == 1);
  const RankProfile over_trees = compile(small_forest(), {.name = "m", .inherits = {"child"}}, shop);
  CHECK(over_trees.properties.empty());
  CHECK_THAT(over_trees.notes.at(0), ContainsSubstring("forest in profile 'trees'"));
  CHECK_THAT(over_trees.notes.at(1), ContainsSubstring("second phase"));

  write_file(folder / "schemas/shop/mine.profile",
             "rank-profile mine inherits m { first-phase { expression: file:mine } }");
  write_file(folder / "schemas/mine.expression", "if(a < 0.1, 1, 2) +\nif(b < 0.1, 1, 2)");
  CHECK(compile(small_forest(), {.name = "m"}, shop).properties.empty());
}

TEST_CASE_METHOD(Application, "a profile is seen inside another, and behind one of the same name") {
  add_user_files();
  const PackageOptions shop{.schema = "shop"};
  write_file(folder / "schemas/shop/twice.profile", "rank-profile twice inherits twice {}");
  write_file(folder / "schemas/base/twice.profile",
             "rank-profile twice { first-phase { expression: if(a < 0.1, 1, 2) + if(b < 0.1, 1, 2)\n} }");
  CHECK(compile(small_forest(), {.name = "m", .inherits = {"twice"}}, shop).properties.empty());

  write_file(folder / "schemas/shop/outer.profile",
             "rank-profile outer { rank-profile inner inherits outer { global-phase { expression: 1 } } }");
  CHECK_THAT(refusal(small_ranker(), {.name = "m"}, {.schema = "shop", .constants = ConstantFormat::JsonLz4}),
             ContainsSubstring("has a global phase"));
}

TEST_CASE_METHOD(Application, "a name of the user's that would replace an index or a built-in is refused") {
  add_user_files();
  const ProgramText text = small_ranker().output("z", "tensor<float>(k[3])(x{k:(2 - k)})");
  const auto error_with = [&](const std::string& head, const std::string& body) {
    write_file(folder / "schemas/shop/mine.profile", "rank-profile " + head + " {\n" + body + "\n}");
    const std::vector<std::string> parents{head == "mine" ? "mine" : "default"};
    return error_of([&] { compile(text, {.name = "m", .inherits = parents}, {.schema = "shop"}); });
  };
  for (const char* head : {"mine", "child_of_m inherits m"}) {
    CAPTURE(head);
    CHECK_THAT(error_with(head, "constants { k: 1.2 }"), ContainsSubstring("index 'k'"));
    CHECK_THAT(error_with(head, "function inline k() { expression: 1 }"), ContainsSubstring("index 'k'"));
    CHECK_THAT(error_with(head, "function relu(v) { expression: v }"), ContainsSubstring("built-in 'relu'"));
    CHECK(error_with(head, "constants { j: 1.2 }") == "no error");
    CHECK(error_with(head, "constants { k tensor(x[2]): file:k.json }") == "no error");
    CHECK(error_with(head, "function k() { expression: 1 }") == "no error");
    CHECK(error_with(head, "function tanh(v) { expression: v }") == "no error");
  }
  CHECK(error_with("unrelated", "constants { k: 1.2 }") == "no error");
}

TEST_CASE_METHOD(Application, "constants that the container cannot read are refused") {
  add_user_files();
  const PackageOptions lz4{.schema = "shop", .constants = ConstantFormat::JsonLz4};
  const ProfileOptions global{.name = "g", .phase = Phase::Global};
  CHECK_THAT(refusal(small_ranker(), global, lz4), ContainsSubstring("lz4"));
  CHECK_THAT(refusal(small_ranker(), {.stateless = true}, {.constants = ConstantFormat::Tbf}),
             ContainsSubstring("JSON"));
  compile(small_ranker(), {.name = "m"}, lz4);
  CHECK_THAT(refusal(small_ranker(), global, {.schema = "shop"}), ContainsSubstring("has lz4 constants"));
  compile(small_ranker(), {.name = "m"}, {.schema = "shop"});
  compile(small_ranker(), global, {.schema = "shop"});
  CHECK_THAT(refusal(small_ranker(), {.name = "m"}, lz4), ContainsSubstring("has a global phase"));
}

TEST_CASE_METHOD(Application, "a stateless model has arguments, and tells the types of its functions") {
  ProgramText text = small_ranker();
  text.output("z", "exp(x) * exp(x) * tensor<float>(k[3])(exp(x){k:(2 - k)})");
  const RankProfile model = compile(text, {.name = "m", .stateless = true});
  CHECK(paths() == Paths{"models/m.model", paths("models/m.parts/", ".json").at(0), "onnx2expr/m.files",
                         "onnx2expr/m.json", "services.xml"});
  CHECK_THAT(files()["models/m.model"],
             ContainsSubstring("m_x: tensor<float>(k[3])") &&
                 ContainsSubstring("(rankingExpression(m_t1) * tensor<float>(k[3])(1))") &&
                 ContainsSubstring("(rankingExpression(m_t1){k:(2 - k)})"));
  CHECK(model.sample_query() == "/model-evaluation/v1/m/m_y/eval?m_x=[1,1,1]&m_q=[1,1]");
  CHECK(package::read_package(folder.path()).program.score.is_scalar());
}

TEST_CASE_METHOD(Application, "a failure leaves the earlier package whole, and no litter") {
  compile(small_ranker());
  const Files before = files();
  ProgramText large = small_ranker(2);
  large.weights("v", "tensor<float>(i[3000],k[3])").output("z", "x * v");

  SECTION("a full disk") {
    const auto write_little = [&](const std::string& directory) {
      const rlimit limit{.rlim_cur = 4096, .rlim_max = 4096};
      setrlimit(RLIMIT_FSIZE, &limit);
      const PackageOptions package{.directory = directory};
      package::write_package(package::emit(large.program, {.name = "m"}, package).profile, package);
    };
    CHECK(WEXITSTATUS(status_of([&] { write_little(folder.path()); })) == 1);
    CHECK(WEXITSTATUS(status_of([&] { write_little(folder / "new/app"); })) == 1);
  }
  SECTION("a manifest that cannot be written") {
    const PackageOptions package{.directory = folder.path()};
    const RankProfile profile = package::emit(large.program, {.name = "m"}, package).profile;
    CHECK_THAT(error_of([&] {
                 package::write_package(profile, package,
                                        {.manifest_copy = folder / "services.xml/manifest.json"});
               }),
               ContainsSubstring("cannot write"));
  }
  SECTION("a fault in the middle of the commit") {
    io::Transaction transaction;
    transaction.open(folder.path());
    transaction.put("schemas/m.sd", io::content_of("new"));
    transaction.remove(paths("constants/").at(0), io::Step::Prepare);
    transaction.put("new/folder/file", io::content_of("new"));
    transaction.put("services.xml/file", io::content_of("new"), io::Step::Close);
    CHECK_THAT(error_of([&] { transaction.commit(); }), ContainsSubstring("cannot write"));
  }
  SECTION("Ctrl-C") {
    const int status = status_of([&] {
      io::Transaction transaction;
      transaction.open(folder.path());
      transaction.put("services.xml", io::content_of("new"));
      std::raise(SIGINT);
      transaction.commit();
    });
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGINT));
  }
  CHECK(files() == before);
}

TEST_CASE_METHOD(Application, "several threads write to one application", "[threads]") {
  add_user_files();
  const auto add_model = [&](int seed) {
    const PackageOptions package{.directory = folder.path(), .schema = "shop"};
    const ProfileOptions options{.name = "m" + std::to_string(seed)};
    package::write_package(package::emit(small_ranker(seed).program, options, package).profile, package);
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int seed = 0; seed < 4; ++seed) threads.emplace_back(add_model, seed);
  }
  for (int seed = 0; seed < 4; ++seed) {
    CHECK(vespa::print(package::read_package(folder.path(), "m" + std::to_string(seed)).program.score) ==
          vespa::print(small_ranker(seed).program.score));
  }
}

}  // namespace
}  // namespace onnx2expr::testing
