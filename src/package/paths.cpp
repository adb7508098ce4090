#include "package/paths.hpp"

#include <algorithm>
#include <array>

#include "app/constants/constants.hpp"
#include "io/checksum.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::package {
namespace {

/// Words of document selections and of queries, and the names of built-in document types.
constexpr auto kReservedSchemaNames = std::to_array<std::string_view>(
    {"and",    "contains", "document", "false",   "from",    "id",     "import",
     "in",     "limit",    "matches",  "not",     "null",    "offset", "or",
     "output", "position", "select",   "sources", "timeout", "true",   "where"});

std::string own_folder(const Paths& paths) {
  return paths.schema.empty() ? kOwnFolder : text("{}/{}", kOwnFolder, paths.schema);
}

/// What a reference is relative to.
std::string_view base_folder(const RankProfile& profile, bool is_expression) {
  if (profile.stateless) return "models/";
  return is_expression ? "schemas/" : "";
}

}  // namespace

std::string own_schema(const std::string& model) {
  const std::string name = profile_name_from(model);
  return std::ranges::contains(kReservedSchemaNames, lower_case(name)) ? name + "_doc" : name;
}

Paths Paths::of(const ProfileOptions& options, const PackageOptions& package) {
  vespa::require_profile_name(options.name, "--name");
  if (package.directory.empty()) fail(ErrorKind::BadOption, "a package needs a directory; give one with -o");
  if (options.stateless) {
    if (!package.schema.empty())
      fail(ErrorKind::BadOption, "a stateless model is in no schema; drop --schema");
    return {.model = options.name};
  }
  if (package.schema.empty()) return {.model = options.name, .schema = own_schema(options.name)};
  if (!ir::is_identifier(package.schema)) {
    fail(ErrorKind::BadOption,
         "--schema takes a schema's name, such as 'product' for schemas/product.sd, not {:?}",
         package.schema);
  }
  return {.model = options.name, .schema = package.schema};
}

std::string Paths::profile_file(const std::string& profile) const {
  if (schema.empty()) return text("{}/{}.model", kModelsFolder, profile);
  return text("{}/{}/{}.profile", kSchemasFolder, schema, profile);
}

std::string Paths::constant_file(const ir::Type& type, const Tensor& value, ConstantFormat format) const {
  // The cells decide the bytes, and are far quicker to go through. Dense JSON holds no names of dimensions.
  const std::string checksum = io::checksum_of([&](const io::Sink& sink) {
    if (format == ConstantFormat::Tbf || !type.is_dense()) sink(to_string(type));
    sink(text("{}{}", to_string(value.element_type()), to_string(value.shape())));
    sink({reinterpret_cast<const char*>(value.bytes().data()), value.bytes().size()});
    for (const std::string& label : value.labels()) sink(std::to_string(label.size()) + ':' + label);
  });
  const std::string name = text("{}{}", checksum, app::extension_of(format));
  if (schema.empty()) return text("{}/{}.parts/{}", kModelsFolder, model, name);
  // Vespa admits only JSON under constants/.
  return text("{}/{}", format == ConstantFormat::Tbf ? kOwnFolder : "constants", name);
}

std::string Paths::expression_file(const std::string& function, const std::string& expression) const {
  const std::string name = text("{}.{}.expression", function.substr(model.size() + 1),
                                io::checksum_of([&](const io::Sink& sink) { sink(expression); }));
  if (schema.empty()) return text("{}/{}.parts/{}", kModelsFolder, model, name);
  return text("{}/{}.{}.{}", kSchemasFolder, schema, model, name);
}

std::string Paths::part_file(const std::string& bytes) const {
  // Vespa would also serve a file under models/ as a stateless model.
  return text("{}/{}.{}.onnx", own_folder(*this), model,
              io::checksum_of([&](const io::Sink& sink) { sink(bytes); }));
}

std::string Paths::manifest_file() const {
  return text("{}/{}{}", own_folder(*this), model, kManifestExtension);
}
std::string Paths::pending_manifest_file(const std::string& profile_checksum) const {
  return text("{}/{}.{}{}", own_folder(*this), model, profile_checksum, kPendingExtension);
}
std::string Paths::ledger_file() const { return text("{}/{}{}", own_folder(*this), model, kLedgerExtension); }

std::string schema_file(const std::string& schema) { return text("{}/{}.sd", kSchemasFolder, schema); }

std::string reference_to(const RankProfile& profile, const std::string& file, bool is_expression) {
  return file.substr(base_folder(profile, is_expression).size());
}

std::string file_referred_to(const RankProfile& profile, const std::string& reference, bool is_expression) {
  const bool lacks_extension = is_expression && !reference.ends_with(".expression");
  return text("{}{}{}", base_folder(profile, is_expression), reference, lacks_extension ? ".expression" : "");
}

}  // namespace onnx2expr::package
