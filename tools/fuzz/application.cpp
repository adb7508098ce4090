// Any bytes as the schema `s`, whose profiles, functions and phases are all resolved. What follows a zero
// byte is a query profile type.
#include "app/resolve.hpp"
#include "fuzz.hpp"
#include "scratch_folder.hpp"

namespace onnx2expr::fuzz {
namespace {

void resolve_all(const app::Application& application, const app::Profile& profile, Phase phase) {
  ir::Pool pool;
  app::Resolver resolver(pool, {&application, "s", profile, phase});
  for (const auto& [name, function] : profile.functions) {
    if (!function.parameters.empty()) continue;
    const ir::Expr value = resolver.expression(name);
    require(value.is_closed());
    for (const app::Leaf* leaf : resolver.leaves({&value, 1})) require(resolver.leaf(leaf->node) == leaf);
  }
  require(resolver.phase().is_scalar());
}

}  // namespace

void try_input(std::string_view input) {
  static ScratchFolder folder;
  const std::size_t zero = input.find('\0');
  folder.put("schemas/s.sd", input.substr(0, zero));
  folder.put("search/query-profiles/types/t.xml",
             zero == std::string_view::npos ? "<a/>" : input.substr(zero + 1));
  const app::Application application(folder.path());
  for (const std::string& name : application.profile_names("s")) {
    const app::Profile profile = application.profile("s", name);
    resolve_all(application, profile, profile.last_phase());
  }
}

}  // namespace onnx2expr::fuzz
