#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <filesystem>

#include "support/files.hpp"
#include "support/models.hpp"

// Each folder under tests/golden/cases has a model in ONNX's text syntax, and the profiles that it gives.
// After a change that is meant to alter them: ONNX2EXPR_UPDATE_GOLDEN=1 tools/dev test -R golden
namespace onnx2expr::testing {
namespace {

void check_golden(const std::string& path, const std::string& profile) {
  if (std::getenv("ONNX2EXPR_UPDATE_GOLDEN") != nullptr) write_file(path, profile);
  INFO(path << " differs. If that is meant, run: ONNX2EXPR_UPDATE_GOLDEN=1 tools/dev test -R golden");
  CHECK(profile == read_file(path));
}

TEST_CASE("Small models give the recorded profiles, whose text computes ONNX Runtime's values") {
  int cases = 0;
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator("tests/golden/cases")) {
    ++cases;
    DYNAMIC_SECTION(folder.filename().string()) {
      const std::string model = model_from_text(read_file(folder / "model.onnxtxt"));
      check_golden(folder / "plain.profile", profile_text(model, {.optimize = false}));
      check_golden(folder / "optimized.profile", profile_text(model));
      check_matches_onnx_runtime(model);
    }
  }
  CHECK(cases > 0);
}

}  // namespace
}  // namespace onnx2expr::testing
