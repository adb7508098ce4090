#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2expr::opt {

/// In the order in which they begin.
enum class Stage : std::uint8_t { Canonical, Algebra, Placement, Layout, Legal };
std::string_view to_string(Stage stage);

/// What the optimizer did to one program. Keeping it takes time, so it is kept only on request.
struct Trace {
  struct Fired {
    Stage stage = Stage::Canonical;
    std::string_view name;
    /// The values that a rule replaced, or the runs of a pass that changed something.
    std::int64_t count = 0;
    /// Nanoseconds for each document; empty where the cost model cannot tell.
    std::optional<double> saved;
  };

  /// Stage by stage.
  std::vector<Fired> fired;
  /// A sentence for each rule that a cap on rounds or steps cut short. The program is right all the same.
  std::vector<std::string> caps;
};

}  // namespace onnx2expr::opt
