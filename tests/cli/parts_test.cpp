// Packages whose profiles call onnx(): ours, and the user's own.
#include "cli/shell.hpp"
#include "partition/models.hpp"

namespace onnx2expr::testing {
namespace {

std::vector<std::string> part_files(const Shell& shell) {
  std::vector<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(shell.path("app"))) {
    if (entry.path().extension() == ".onnx") files.push_back(entry.path());
  }
  return files;
}

/// x = [1, 2, 3, 4] scores 8 / 34.
void write_inverse(const Shell& shell) {
  shell.write("inverse.onnx", with_inverse());
  shell.write("feed.jsonl", R"({"put": "id:a:inverse::1", "fields": {"x": [[1, 2], [3, 4]]}})");
}

TEST_CASE("A package with a part is scored, verified and explained from its own files") {
  const Shell shell;
  write_inverse(shell);
  shell.expect("compile inverse.onnx", 1, {"Inverse", "With -o DIR"});
  shell.expect("compile inverse.onnx --onnx auto", 2, {"add -o DIR"});
  shell.expect("compile inverse.onnx -o app --onnx never", 1, {"Inverse"});
  shell.expect("compile inverse.onnx -o app", 0, {"onnx() runs", "\"invert\""});
  shell.expect("verify app", 0);
  fs::remove(shell.path("inverse.onnx"));
  check_mentions(shell.expect("eval app --data feed.jsonl", 0), {"::1,0.235294"});
  check_mentions(shell.expect("explain app", 0), {"onnx()", "\"invert\""});

  const std::vector<std::string> files = part_files(shell);
  REQUIRE(files.size() == 1);
  write_file(files[0], "not a model");
  shell.expect("eval app --data feed.jsonl", 1, {"onnx(inverse_part)"});
  fs::remove(files[0]);
  shell.expect("eval app --data feed.jsonl", 1, {fs::path(files[0]).filename().string()});
}

TEST_CASE("A profile of the user's runs the parts that it inherits") {
  const Shell shell;
  write_inverse(shell);
  shell.expect("compile inverse.onnx -o app", 0);
  shell.write("app/schemas/inverse/mine.profile",
              "rank-profile mine inherits inverse { first-phase { expression: inverse_y + 1 } }");
  check_mentions(shell.expect("eval app --name mine --data feed.jsonl", 0), {"::1,1.235294"});
  check_mentions(shell.expect("explain app --name mine", 0), {"onnx(inverse_part)"});
}

TEST_CASE("Retraining replaces a part's file, and --onnx never is kept") {
  const Shell shell;
  shell.write("c.onnx", convolutions());
  shell.expect("compile c.onnx -o app", 0, {"onnx() runs"});
  const std::vector<std::string> first = part_files(shell);
  shell.write("c.onnx", convolutions(0.2));
  shell.expect("compile -o app", 0, {"onnx() runs"});
  REQUIRE(part_files(shell).size() == 1);
  CHECK(part_files(shell) != first);

  shell.expect("compile -o app --onnx never", 0, {"the whole model runs as ranking expressions"});
  shell.expect("compile -o app", 0, {"the whole model runs as ranking expressions"});
  CHECK(part_files(shell).empty());
  shell.expect("compile -o app --onnx auto", 0, {"onnx() runs"});
}

TEST_CASE("eval runs the user's own onnx-model blocks, one after the other") {
  const Shell shell;
  shell.write_model("app/files/a.onnx",
                    R"(g (int64[n] ids, float[1] "in/scale") => (float[n] same, float[n] "out/scaled") {
    same = Cast <to = 1> (ids) "out/scaled" = Mul(same, "in/scale") })");
  shell.write_model("app/files/b.onnx", "g (float[2] x) => (float[1] y) { y = ReduceSum(x) }");
  shell.write("app/schemas/s.sd", R"(schema s {
    document s { field ids type tensor<float>(d0[2]) { indexing: attribute } }
    rank-profile p {
      inputs { query(scale) tensor<float>(d0[1]): [10] }
      onnx-model a {
        file: files/a.onnx
        input ids: attribute(ids)
        input "in/scale": query(scale)
        output "out/scaled": scaled
      }
      onnx-model b {
        file: files/b.onnx
        input x: both
      }
      function both() { expression: onnx(a).scaled + onnx(a).same }
      first-phase { expression: sum(onnx(b)) }
    }
  })");
  shell.write("feed.jsonl", R"({"put": "id:a:s::1", "fields": {"ids": [1.75, 2]}})");
  // Vespa cuts off the fraction of an integer input.
  check_mentions(shell.expect("eval app --data feed.jsonl", 0), {"::1,33\n"});
  check_mentions(shell.expect("explain app", 0), {"onnx(a).scaled", "onnx(b)"});
}

}  // namespace
}  // namespace onnx2expr::testing
