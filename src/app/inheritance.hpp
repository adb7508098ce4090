#pragma once

#include <span>

#include "app/schema.hpp"

namespace onnx2expr::app {

/// The profile with what it takes from its schema and its parents, which hold all that they inherit. Throws
/// ErrorKind::BadOption where Vespa refuses what two parents have.
Profile inherit(Profile profile, const Schema& schema, std::span<const Profile* const> parents);

}  // namespace onnx2expr::app
