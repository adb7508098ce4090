#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx2expr/package.hpp"
#include "onnx2expr/profile.hpp"
#include "support/peer.hpp"

/// Vespa's own Java code as the judge of a package. Each function skips the test if the harness is absent.
namespace onnx2expr::testing {

struct Deployment {
  /// Why Vespa rejects the package; empty if it accepts it.
  std::string error;
  std::vector<std::string> warnings;
  /// What content nodes get for the profile, such as "rankingExpression(m_y).rankingScript".
  std::map<std::string, std::string> properties;
};

/// Compiles and validates a package as a deployment does. `profile` names a rank profile or a stateless
/// model; among several schemas, write "schema.profile".
Deployment deploy(const std::string& directory, const std::string& profile);

/// What a profile's global phase gives for one document. Fails the test if Vespa cannot compute it.
double global_phase_score(const std::string& directory, const std::string& profile,
                          const std::vector<FeatureValue>& document);

/// Checks that a written model deploys without a warning, that Vespa's types are the manifest's, and that the
/// rewritten expressions give the expected outputs, both in Vespa's Java evaluator and in ours.
/// `name` picks one of several models in the package.
void check_package(const std::string& directory, const std::vector<Example>& examples,
                   verify::Tolerance tolerance, const std::string& name = "");

/// Writes the program as a package, and checks it against the values that it had before it became text.
/// Each of `documents` has a tensor for each input; without any, seeded ones are used.
void check_program(const ir::Program& program, const ProfileOptions& options = {},
                   std::vector<std::vector<Tensor>> documents = {},
                   ConstantFormat constants = ConstantFormat::Json);

}  // namespace onnx2expr::testing
