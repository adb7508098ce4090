#include "package/model_files.hpp"

#include "app/constants/constants.hpp"
#include "ir/type.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::package {
namespace {

/// With its comma. Each dimension may add two brackets.
constexpr std::int64_t kMostBytesForCell = 26;
/// Each cell of JSON has at least a digit and a comma.
constexpr std::int64_t kLeastBytesForJsonCell = 2;

void require_deployable_size(const RankProfile::Constant& constant, std::int64_t limit) {
  const ConstantFormat format = app::format_of_file(constant.file);
  const std::int64_t tbf_bytes = std::ssize(constant.value.bytes());
  const auto require_at_most = [&](std::int64_t bytes) {
    if (bytes <= limit) return;
    fail(ErrorKind::Limit, "{} has {} cells, and its file would pass Vespa's limit of 2 GiB. {}",
         constant.feature, constant.value.size(),
         tbf_bytes < limit && format != ConstantFormat::Tbf
             ? "It fits with --constants tbf"
             : "Make that tensor smaller, or look its rows up when feeding");
  };
  if (constant.value.size() * (kMostBytesForCell + (std::int64_t{2} * constant.value.rank())) <= limit)
    return;
  if (format == ConstantFormat::Tbf) require_at_most(tbf_bytes);
  if (format == ConstantFormat::Json) require_at_most(constant.value.size() * kLeastBytesForJsonCell);
  std::int64_t bytes = 0;
  app::encode_constant(ir::parse_type(constant.type), constant.value,
                       format)([&](std::string_view piece) { require_at_most(bytes += std::ssize(piece)); });
}

}  // namespace

void require_deployable_sizes(const RankProfile& profile, const FileLimits& limits) {
  for (const RankProfile::Constant& constant : profile.constants) {
    if (!constant.file.empty()) require_deployable_size(constant, limits.constant_bytes);
  }
  if (profile.stateless) return;
  const auto require_fit = [&](std::string_view what, const std::string& name, std::int64_t bytes) {
    if (bytes <= limits.schema_bytes) return;
    fail(ErrorKind::Limit,
         "{} {} takes {:.1f} MiB, and Vespa deploys no file of a schema that is over 100 MiB. Use a smaller "
         "model, such as one with fewer or shallower trees",
         what, name, static_cast<double>(bytes) / (1 << 20));
  };
  for (const RankProfile::Function& function : profile.functions)
    require_fit("function", function.name, std::ssize(function.expression) + 1);
  require_fit("profile", profile.name, std::ssize(profile.text()));
}

std::vector<PackageFile> model_files(const RankProfile& profile) {
  std::vector<PackageFile> files;
  for (const RankProfile::Constant& constant : profile.constants) {
    if (constant.file.empty()) continue;
    files.emplace_back(constant.file, app::encode_constant(ir::parse_type(constant.type), constant.value,
                                                           app::format_of_file(constant.file)));
  }
  for (const RankProfile::Function& function : profile.functions) {
    if (function.file.empty()) continue;
    files.emplace_back(function.file, [&function](const io::Sink& sink) {
      sink(function.expression);
      sink("\n");
    });
  }
  for (const RankProfile::Part& part : profile.parts)
    files.emplace_back(part.file, [&part](const io::Sink& sink) { sink(*part.bytes); });
  return files;
}

}  // namespace onnx2expr::package
