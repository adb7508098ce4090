#pragma once

#include "ir/program.hpp"
#include "onnx2expr/package.hpp"
#include "vespa/functions.hpp"

namespace onnx2expr::package {

/// The documents that the phase is taken to score for a query, on one thread.
int hits_of(const ProfileOptions& options);

/// The engine that will run the profile, which is for this package if one is given.
std::shared_ptr<const vespa::Engine> engine_for(const ProfileOptions& options,
                                                const std::optional<PackageOptions>& package);

/// A profile that holds its own constants and expressions. Adds nodes to the program's pool.
vespa::Emitted emit(const ir::Program& program, const ProfileOptions& options,
                    const vespa::NodeLabels& labels = {});

/// A profile for `write_package`, which refers to files. Reads the application, and writes nothing.
vespa::Emitted emit(const ir::Program& program, const ProfileOptions& options, const PackageOptions& package,
                    const vespa::NodeLabels& labels = {});

}  // namespace onnx2expr::package
