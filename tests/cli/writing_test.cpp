#include <catch2/generators/catch_generators.hpp>
#include <set>

#include "cli/shell.hpp"
#include "onnx/load/file.hpp"

namespace onnx2expr::testing {
namespace {

/// Scores x = [a, b] as `weight` * a + b.
std::string model_with(int weight) {
  return text("g (float[batch,2] x) => (y) <float[2,1] w = {{{}, 1}}> {{ y = MatMul(x, w) }}", weight);
}

void check_kept(const Shell& shell, const std::string& arguments, const std::string& file,
                std::string_view reason) {
  const std::string before = shell.read(file);
  const std::ptrdiff_t entries = shell.entries();
  shell.expect(arguments, 2, {reason});
  CHECK(shell.read(file) == before);
  CHECK(shell.entries() == entries);
}

std::string first_score(const Shell& shell, const std::string& package) {
  const std::string scores = shell.expect("eval --data rows.csv " + package, 0);
  return scores.substr(6, 2);
}

TEST_CASE("--manifest and --html replace no input, and no file of an application") {
  const Shell shell;
  shell.write_model("in/m.onnx", R"(g (float[1,2] x, float[1] b) => (y)
    <float[2,1] w = ["location": "weights.bin"]> { p = MatMul(x, w) y = Add(p, b) })");
  shell.write("in/weights.bin", std::string(8, '@'));
  shell.write("columns.txt", "bm25(title)\nattribute(age)\n");
  shell.write("b.pb", load::serialize("b", floats({1}, {4})));
  fs::create_symlink("in/weights.bin", shell.path("link.json"));
  const std::string model = "in/m.onnx --features x=@columns.txt --pin b=@b.pb";
  shell.expect("compile -o app " + model, 0);
  shell.write("app/files/table.json", "{}");

  for (const std::string command : {"compile --no-verify {} --manifest {}", "explain {} --html {}",
                                    "compile --no-verify {} -o app --manifest {}"}) {
    const auto over = [&](const std::string& file) {
      return format_text(command, fmt::make_format_args(model, file));
    };
    for (const char* file : {"in/weights.bin", "link.json", "./columns.txt", "b.pb"})
      check_kept(shell, over(file), file, "would replace an input");
    for (const char* file :
         {"app/services.xml", "app/schemas/m.sd", "app/onnx2expr/m/m.files", "app/files/table.json"})
      check_kept(shell, over(file), file, "application");
    const std::string own = command.contains("html") ? "app/cost.html" : "app/copy.json";
    shell.expect(over(own), 0);
    shell.expect(over(own), 0);
  }
  check_kept(shell, "explain m.onnx --html app/copy.json", "app/copy.json", "no earlier output");
  shell.expect("compile m.onnx -o new --manifest new/schemas/m.json", 2, {"schemas/"});
  shell.expect("compile m.onnx -o new --manifest new/onnx2expr/m/m.json", 0);
}

TEST_CASE("eval replaces none of its data, and nothing in the package") {
  const Shell shell;
  shell.expect("compile m.onnx -o app", 0);
  const std::string x = load::serialize("x", floats({2, 2}, {1, 2, 3, 4}));
  for (const std::string folder : {"td/", "sets/test_data_set_0/"}) {
    shell.write(folder + "input_0.pb", x);
    shell.write(folder + "output_0.pb", load::serialize("y", floats({2, 1}, {0, 0})));
  }
  shell.write("x.pb", x);
  shell.write("query.json", "{}");
  fs::create_directory(shell.path("nd"));
  shell.expect("eval app --data td -o nd/input.npy", 0);

  const std::map<std::string, std::string> cases{
      {"--data td --save td", "td/output_0.pb"},
      {"--data rows.csv --save td/", "td/output_0.pb"},
      {"--data sets --save sets/test_data_set_0", "sets/test_data_set_0/output_0.pb"},
      {"--data nd -o nd/input.npy", "nd/input.npy"},
      {"--data rows.csv --query x=@x.pb --format csv -o x.pb", "x.pb"},
      {"--data rows.csv --query @query.json --format csv -o query.json", "query.json"},
      {"--data /dev/stdin -o rows.csv <rows.csv", "rows.csv"},
      {"--data rows.csv --format csv -o app/onnx2expr/m/m.json", "app/onnx2expr/m/m.json"},
  };
  for (const auto& [arguments, file] : cases)
    check_kept(shell, "eval app " + arguments, file, "would replace an input");

  shell.write("app/feed.jsonl", R"({"id":"id:a:m::1","fields":{}})");
  check_kept(shell, "eval app --data rows.csv -o app/feed.jsonl", "app/feed.jsonl", "application");
  for (const std::string format : {"csv", "csv --id doc", "jsonl", "jsonl --id doc", "npy", "csv"})
    shell.expect("eval app --data rows.csv --save app/saved -o app/scores --format " + format, 0);
}

TEST_CASE("An output keeps its mode, and standard output is written in place") {
  const Shell shell;
  shell.expect("compile m.onnx -o app", 0);
  const std::map<std::string, std::string> outputs{{"eval app --data rows.csv -o s.csv", "s.csv"},
                                                   {"eval app --data rows.csv --save out", "out/output_0.pb"},
                                                   {"compile m.onnx --manifest m.json", "m.json"},
                                                   {"explain m.onnx --html m.html", "m.html"}};
  for (const auto& [arguments, file] : outputs) {
    shell.write(file, "earlier");
    fs::permissions(shell.path(file), fs::perms(0600));
    shell.expect(arguments, 0);
    CHECK(shell.read(file) != "earlier");
    CHECK(fs::status(shell.path(file)).permissions() == fs::perms(0600));
  }
  CHECK(shell.run("eval app --data rows.csv -o /dev/stdout", "echo first;").out ==
        "first\nscore\n12\n-inf\n");
  CHECK(shell.run("eval app --data rows.csv -o /dev/stdout | cat").out == "score\n12\n-inf\n");
  check_mentions(shell.expect("compile m.onnx --manifest /dev/stdout", 0),
                 {"format_version", "rank-profile m"});
}

TEST_CASE("Without --name, another file is not taken for a retraining") {
  const auto [first, second] = GENERATE(table<std::string, std::string>({
      {"ctr/model.onnx", "cvr/model.onnx"},
      {"ctr/out/model.onnx", "cvr/out/model.onnx"},
      {"点击.onnx", "转化.onnx"},
      {"model.onnx", "other/model.onnx"},
      {"model!.onnx", "model\n\xff.onnx"},
  }));
  const std::string form = GENERATE("", "--schema shop");
  const Shell shell;
  const auto compile = [&](const std::string& file) {
    return text("compile --no-verify '{}' -o app {}", file, form);
  };
  shell.write_model(first, model_with(10));
  shell.write_model(second, model_with(20));
  shell.expect(compile(first), 0);
  shell.expect(compile(second), 1, {"already has a model named 'model'", "--name model"});
  // Nor is it one if the first file has gone.
  fs::remove(shell.path(first));
  shell.expect(compile(second), 1, {"already has a model"});
  CHECK(first_score(shell, "app") == "12");

  shell.expect(compile(second) + " --name model", 0);
  shell.write_model(second, model_with(30));
  shell.expect(compile(second), 0);
  CHECK(first_score(shell, "app") == "32");
}

TEST_CASE("A retrained file replaces its model from any folder or checkout") {
  const Shell shell;
  int weight = 10;
  const auto retrain = [&](const std::string& file, const std::string& folder, const std::string& arguments,
                           const std::string& package) {
    CAPTURE(folder, arguments);
    shell.write_model(file, model_with(++weight));
    CHECK(shell.run("compile --no-verify " + arguments, text("cd {};", folder)).status == 0);
    CHECK(first_score(shell, package) == std::to_string(weight + 2));
  };
  retrain("a/ctr/model.onnx", "a", "ctr/model.onnx -o app", "a/app");
  retrain("a/ctr/model.onnx", "a/ctr", "model.onnx -o ../app/", "a/app");
  retrain("a/ctr/model.onnx", "a/app", shell.path("a/ctr/model.onnx") + " -o .", "a/app");
  fs::create_directory_symlink("a/app", shell.path("link"));
  fs::copy(shell.path("a"), shell.path("b"), fs::copy_options::recursive);
  retrain("b/ctr/model.onnx", "b", "ctr/model.onnx -o app", "b/app");
  CHECK(shell.read("b/app/onnx2expr/model/model.files").ends_with("from:../ctr/model.onnx\n"));
  retrain("a/ctr/model.onnx", ".", "a/ctr/model.onnx -o link", "a/app");
  retrain("a/ctr/model.onnx", "a", "ctr/model.onnx -o app", "a/app");

  // The model lies outside the checkout, and the next checkout is deeper.
  retrain("store/net.onnx", ".", "store/net.onnx -o c/app", "c/app");
  fs::create_directories(shell.path("d/e"));
  fs::rename(shell.path("c/app"), shell.path("d/e/app"));
  retrain("store/net.onnx", ".", "store/net.onnx -o d/e/app", "d/e/app");

  for (const std::string run : {"run1", "run2"}) {
    fs::remove(shell.path("latest"));
    fs::create_directory_symlink(run, shell.path("latest"));
    retrain(run + "/net.onnx", ".", "latest/net.onnx -o f", "f");
  }
}

std::set<std::string> files_under(const std::string& folder) {
  std::set<std::string> files;
  for (const fs::path& file : fs::recursive_directory_iterator(folder))
    files.insert(file.lexically_relative(folder));
  return files;
}

TEST_CASE("Packages of the first release open with the same scores, and are compiled over") {
  const std::string form = GENERATE("json", "lz4", "tbf", "forest");
  const Shell shell;
  fs::copy(shared_path("data/format-1/" + form), shell.path("old"), fs::copy_options::recursive);
  for (const fs::path& file : fs::recursive_directory_iterator(shell.path("old")))
    fs::permissions(file, fs::perms::owner_write, fs::perm_options::add);
  CHECK(shell.expect("eval old/app --data old/feed.jsonl --query @old/query.json", 0) ==
        shell.read("old/expected.csv"));

  const std::string name = fs::directory_iterator(shell.path("old/app/onnx2expr"))->path().filename();
  shell.write_model(name + ".onnx", model_with(20));
  shell.expect(text("compile {}.onnx -o old/app", name), 0);
  shell.expect(text("compile {}.onnx -o fresh", name), 0);
  CHECK(files_under(shell.path("old/app")) == files_under(shell.path("fresh")));
  CHECK(first_score(shell, "old/app") == "22");
}

}  // namespace
}  // namespace onnx2expr::testing
