#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "app/schema.hpp"
#include "app/statements.hpp"

/// From the text of a file to what it declares. Throws ErrorKind::BadData, with the file and the line.
namespace onnx2expr::app {

/// Gives a schema that another inherits or imports from, and throws if there is none. The span is for that.
using OtherSchema = std::function<const Schema&(const std::string& name, const Span& asked_at)>;

/// An `onnx-model` block, without its place in the file.
OnnxModel read_onnx_model(const Statement& block);

/// Fills in a schema, which has its name, from its `.sd` file.
void declare_schema(Schema& schema, const std::shared_ptr<const SourceFile>& file, const OtherSchema& other);

/// The profiles of a `.profile` file: the outer one, and then those inside it.
std::vector<Profile> profiles_in(const std::string& schema, const std::shared_ptr<const SourceFile>& file);

/// Throws if the schema has another by that name.
void add_profiles(Schema& schema, std::vector<Profile> profiles);

}  // namespace onnx2expr::app
