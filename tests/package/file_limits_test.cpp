#include <catch2/generators/catch_generators.hpp>

#include "io/content.hpp"
#include "package/model_files.hpp"
#include "package/package_folder.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("A file of a schema that is over 100 MiB is refused") {
  constexpr std::size_t kLimit = std::size_t{100} << 20;
  RankProfile profile{.model = "m", .name = "m"};
  profile.functions.push_back(
      {.name = "m_forest1", .expression = std::string(kLimit - 1, '1'), .file = "schemas/m.expression"});
  package::require_deployable_sizes(profile);
  profile.functions.front().expression += '1';
  check_error([&] { package::require_deployable_sizes(profile); }, ErrorKind::Limit,
              {"m_forest1", "100 MiB"});

  // Many short functions add up in the profile's own file.
  profile.functions.assign(20, {.name = "m_t", .expression = std::string(100, '1')});
  check_error([&] { package::require_deployable_sizes(profile, {.schema_bytes = 1000}); }, ErrorKind::Limit,
              {"profile m"});
}

TEST_CASE("A constant is refused from the first byte that its file has too many") {
  const ConstantFormat format = GENERATE(ConstantFormat::Json, ConstantFormat::JsonLz4, ConstantFormat::Tbf);
  ProgramText text;
  text.input("x", "tensor<float>(k[500])").weights("w", "tensor<float>(k[500])").score("reduce(x * w, sum)");
  const RankProfile profile = PackageFolder().compile(text, {.name = "m"}, {.constants = format});
  const std::int64_t bytes = std::ssize(io::bytes_of(package::model_files(profile).front().content));
  package::require_deployable_sizes(profile, {.constant_bytes = bytes});
  check_error([&] { package::require_deployable_sizes(profile, {.constant_bytes = bytes - 1}); },
              ErrorKind::Limit, {"500 cells", "2 GiB"});
}

TEST_CASE("A constant of 2 GiB is refused without being read") {
  const float only_cell = 0;
  const auto refusal = [&](ElementType type, std::int64_t cells, const std::string& file) {
    RankProfile profile;
    profile.constants.push_back(
        {.feature = "constant(m_table)", .value = Tensor::borrow(type, {cells}, &only_cell), .file = file});
    return error_of([&] { package::require_deployable_sizes(profile); });
  };
  check_mentions(refusal(ElementType::Float, 1 << 29, "onnx2expr/c.tbf"), {"constant(m_table)", "2 GiB"});
  check_mentions(refusal(ElementType::Int8, 1 << 30, "constants/c.json"), {"--constants tbf"});
}

}  // namespace
}  // namespace onnx2expr::testing
