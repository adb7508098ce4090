#pragma once

#include <string>
#include <vector>

#include "migrate/applications.hpp"

/// Small applications, each built as some of Vespa's sample applications and system tests are.
namespace onnx2expr::testing {

struct Sample {
  /// For `application_with`, and the files that it lacks.
  std::string profiles;
  Files files;
  std::vector<std::string> searched;
  std::string query = "{}";
};

/// An encoder of tokens reranks in the container. An heir shows it with each hit, and a forest reads it.
inline Sample cross_encoder() {
  return {
      R"(
    onnx-model cross {
        file: models/cross.onnx
        input input_ids: pair_ids
        input attention_mask: pair_mask
    }
    rank-profile crossed {
        inputs {
            query(words) tensor<float>(d0[2])
        }
        function pair_ids() {
            expression: tokenInputIds(8, query(words), attribute(tokens))
        }
        function pair_mask() {
            expression: tokenAttentionMask(8, query(words), attribute(tokens))
        }
        function encoded() {
            expression: onnx(cross){d0:0,d1:0}
        }
        global-phase {
            expression: encoded() + reciprocal_rank(encoded)
        }
    }
    rank-profile logged inherits crossed {
        match-features: encoded()
    }
    rank-profile boosted inherits crossed {
        first-phase {
            expression: lightgbm("after_cross.json") + xgboost("encoded_dump.json")
        }
        global-phase {
            expression: firstPhase
        }
    })",
      {{"models/cross.onnx", model_from_text(R"(
              g (int64[b,n] input_ids, int64[b,n] attention_mask) => (float[b,1] logits) <int64[1] axis = {1}> {
                ids = Cast<to = 1>(input_ids)  mask = Cast<to = 1>(attention_mask)
                waves = Sin(ids)  halves = Abs(waves)  kept = Mul(halves, mask)  logits = ReduceSum(kept, axis) })")},
       {"models/after_cross.json", lightgbm_dump("lambdarank", {"attribute(b)", "attribute(a)", "encoded"})},
       {"models/encoded_dump.json", xgboost_dump({"attribute(a)", "attribute(b)", "encoded"})}},
      {"crossed", "logged", "boosted"},
      R"json({"input.query(words)": [2, 7]})json"};
}

/// Functions give embeddings a batch axis, and keep their own names for the dimensions.
inline Sample similarity() {
  return {R"(
    rank-profile similar {
        inputs {
            query(e) tensor<float>(x[2])
        }
        function asked() {
            expression: query(e) * tensor<float>(batch[1]):[1]
        }
        function stored() {
            expression: attribute(e) * tensor<float>(batch[1]):[1]
        }
        onnx-model towers {
            file: files/pair.onnx
            input "q": asked
            input "x": stored
            output "y": score
        }
        second-phase {
            expression: sum(onnx(towers).score)
        }
    })",
          {},
          {"similar"},
          R"json({"input.query(e)": [0.25, 3]})json"};
}

/// A model of the query and a constant alone, whose outputs weigh each document.
inline Sample query_network() {
  return {R"(
    constant offset {
        file: files/offset.json
        type: tensor<double>(d0[1],d1[2])
    }
    rank-profile declared {
        inputs {
            query(user) tensor<float>(d0[1],d1[2])
        }
        onnx-model weights {
            file: files/pair.onnx
            input "x": query(user)
            input "q": constant(offset)
        }
    }
    rank-profile weighed inherits declared {
        function weight() { expression: rename(onnx(weights).out_2, (d0, d1), (row, x)) }
        function total() { expression: sum(weight() * attribute(e)) + sum(onnx(weights).y) }
        first-phase { expression: total }
        summary-features { total }
    })",
          {{"files/offset.json", R"({"values": [[0.5, -3]]})"}},
          {"weighed"},
          R"json({"input.query(user)": [[7, 8]]})json"};
}

/// Forests over a string, over the cells of an array, and over the first phase.
inline Sample forests() {
  return {
      R"(
    rank-profile default inherits default {
        function inline shade() {
            expression: attribute(colour)
        }
        function inline size() {
            expression: attribute(b)
        }
        first-phase {
            expression: lightgbm("colours.json")
        }
    }
    rank-profile listed {
        constants {
            prior: 0.25
        }
        rank-properties {
            nativeRank.proximityWeight: 50
        }
        function margin() {
            expression: xgboost("cells.json")
        }
        first-phase {
            expression: 1 / (1 + (1 - prior) / prior * exp(-(xgboost("cells.json"))))
        }
        match-features { margin }
    })",
      {{"models/colours.json", lightgbm_dump("binary sigmoid:1", {"attribute(a)", "size", "shade"}, true)},
       {"models/cells.json", xgboost_dump({"attribute(list,0)", "attribute(list,1)", "attribute(list,2)"})},
       {"models/second.json", lightgbm_dump("poisson", {"firstPhase", "attribute(b)", "margin"})},
       {"schemas/item/second.profile", R"(rank-profile second inherits listed {
    match-features { firstPhase }
    second-phase {
        expression: lightgbm("second.json")
    }
})"}},
      {"default", "listed", "second"}};
}

/// One model in a branch of the first phase, in the container, and in a function that is sent there.
inline Sample global_phases() {
  return {std::string(kBase) + R"(
    rank-profile branched inherits base {
        first-phase {
            expression: if(attribute(b) > 3, sum(onnx(pair).out_2 - q), attribute(b))
        }
    }
    rank-profile fused inherits base {
        function near() {
            expression: sum(onnx(pair).out_2 - q)
        }
        first-phase {
            expression: attribute(b)
        }
        global-phase {
            expression: near + reciprocal_rank_fusion(firstPhase, near)
        }
    }
    rank-profile sent inherits fused {
        match-features {
            rankingExpression(near)
        }
    })",
          {},
          {"branched", "fused", "sent"},
          R"json({"input.query(user)": [[7, 8]]})json"};
}

inline std::vector<Sample> samples() {
  return {cross_encoder(), similarity(), query_network(), forests(), global_phases()};
}

}  // namespace onnx2expr::testing
