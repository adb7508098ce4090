#pragma once

#include <string>

#include "ir/type.hpp"
#include "onnx2expr/package.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::package {

inline constexpr const char* kServicesFile = "services.xml";
inline constexpr const char* kSchemasFolder = "schemas";
inline constexpr const char* kModelsFolder = "models";
/// Vespa admits only its own kinds of file in its folders, and ignores this one.
inline constexpr const char* kOwnFolder = "onnx2expr";
inline constexpr const char* kManifestExtension = ".json";
inline constexpr const char* kPendingExtension = ".pending";
inline constexpr const char* kLedgerExtension = ".files";

/// Where a model's files go, relative to the package's root. Constants, long expressions and parts are named
/// by their content. Two models share the file of an equal constant, and no other.
struct Paths {
  std::string model;
  /// Empty for a stateless model.
  std::string schema;

  /// Throws on a name that Vespa does not take.
  static Paths of(const ProfileOptions& options, const PackageOptions& package);

  std::string profile_file(const std::string& profile) const;
  std::string constant_file(const ir::Type& type, const Tensor& value, ConstantFormat format) const;
  std::string expression_file(const std::string& function, const std::string& expression) const;
  std::string part_file(const std::string& bytes) const;
  std::string manifest_file() const;
  /// The manifest cannot change in the same rename as the profile. Until it has, this copy is in force for
  /// the profile with this checksum.
  std::string pending_manifest_file(const std::string& profile_checksum) const;
  std::string ledger_file() const;
};

/// The schema of a whole application that is written for this model.
std::string own_schema(const std::string& model);
std::string schema_file(const std::string& schema);

/// How the profile's text refers to one of its constant or expression files, and back.
std::string reference_to(const RankProfile& profile, const std::string& file, bool is_expression);
std::string file_referred_to(const RankProfile& profile, const std::string& reference, bool is_expression);

}  // namespace onnx2expr::package
