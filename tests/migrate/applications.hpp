#pragma once

#include <array>
#include <map>
#include <string>

#include "support/files.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"

/// Applications that call models in each way that Vespa has.
namespace onnx2expr::testing {

/// By path.
using Files = std::map<std::string, std::string>;

inline void write_files(const std::string& directory, const Files& files) {
  for (const auto& [path, content] : files) write_file(directory + "/" + path, content);
}

/// y = weight * a + b + q0 and `out/2` = (a, b) + q, for x = (a, b).
inline std::string pair_model(int weight = 10) {
  return model_from_text(text(R"(g (float[n,2] x, float[n,2] q) => (float[n,1] y, float[n,2] "out/2")
      <float[2,1] w = {{{}, 1}}, float[2,1] first = {{1, 0}}> {{
        p = MatMul(x, w)  r = MatMul(q, first)  y = Add(p, r)  "out/2" = Add(x, q) }})",
                              weight));
}

/// Sums the rows of a table, for any number of ids.
inline std::string lookup_model() {
  return model_from_text(R"(g (int64[1,n] ids) => (float[1,1] total)
      <float[6] table = {1, 20, 300, 4000, 50000, 600000}, int64[1] axis = {1}> {
        rows = Gather(table, ids)  total = ReduceSum(rows, axis) })");
}

/// Trees of depth 3 over three features. No threshold is a whole number.
template <class Split, class Leaf, class Root>
std::string trees_text(const Split& split, const Leaf& leaf, const Root& root) {
  constexpr int kTrees = 120;
  constexpr int kFirstLeaf = 7;
  std::string trees;
  for (int tree = 0; tree < kTrees; ++tree) {
    std::map<int, std::string> nodes;
    for (int node = 2 * kFirstLeaf; node >= 0; --node) {
      const int mix = ((tree * 31) + (node * 17)) % 23;
      nodes[node] = node >= kFirstLeaf ? leaf(node, (mix - 11) / 64.0)
                                       : split(node, mix % 3, (mix / 4.0) + 0.125, nodes[(2 * node) + 1],
                                               nodes[(2 * node) + 2]);
    }
    trees += (tree == 0 ? "" : ",") + root(tree, nodes[0]);
  }
  return trees;
}

using Features = std::array<const char*, 3>;
inline constexpr Features kFeatures{"attribute(a)", "attribute(b)", "mixed"};

inline std::string xgboost_dump(const Features& features = kFeatures) {
  const auto split = [&](int node, int feature, double threshold, const auto& yes, const auto& no) {
    return text(
        R"({{"nodeid":{0},"split":"{1}","split_condition":{2},"yes":{3},"no":{4},"missing":{3},"children":[{5},{6}]}})",
        node, features.at(feature), threshold, (2 * node) + 1, (2 * node) + 2, yes, no);
  };
  const auto leaf = [](int node, double value) { return text(R"({{"nodeid":{},"leaf":{}}})", node, value); };
  return "[" + trees_text(split, leaf, [](int, const std::string& tree) { return tree; }) + "]";
}

/// With `has_colours`, the last feature is a category.
inline std::string lightgbm_dump(std::string_view objective, const Features& features = kFeatures,
                                 bool has_colours = false) {
  const auto split = [&](int node, int feature, double threshold, const auto& left, const auto& right) {
    if (has_colours && feature == 2) {
      return text(
          R"({{"split_index":{},"split_feature":2,"threshold":"{}||3","decision_type":"==","default_left":false,)"
          R"("missing_type":"NaN","left_child":{},"right_child":{}}})",
          node, static_cast<int>(threshold) % 3, left, right);
    }
    return text(
        R"({{"split_index":{},"split_feature":{},"threshold":{},"decision_type":"<=","default_left":true,)"
        R"("missing_type":"NaN","left_child":{},"right_child":{}}})",
        node, feature, threshold, left, right);
  };
  const auto leaf = [](int node, double value) {
    return text(R"({{"leaf_index":{},"leaf_value":{}}})", node - 7, value);
  };
  const auto root = [](int index, const std::string& tree) {
    return text(R"({{"tree_index":{},"num_leaves":8,"num_cat":0,"shrinkage":1,"tree_structure":{}}})", index,
                tree);
  };
  return text(
      R"json({{"name":"tree","version":"v4","num_class":1,"num_tree_per_iteration":1,"label_index":0,
"max_feature_idx":2,"objective":"{}","average_output":false,"feature_names":["{}","{}","{}"],
"monotone_constraints":[],"feature_infos":{{{}}},"tree_info":[{}],"pandas_categorical":[{}]}})json",
      objective, features[0], features[1], features[2],
      has_colours ? text(R"("{}":{{"min_value":-1,"max_value":3,"values":[-1,0,1,2,3]}})", features[2]) : "",
      trees_text(split, leaf, root), has_colours ? R"(["blue","green","red","white"])" : "");
}

/// The schema `item`, with these profiles, and all the models above.
inline Files application_with(std::string_view profiles) {
  return {{"services.xml", R"(<services version="1.0">
  <container id="default" version="1.0"><search/><document-api/></container>
  <content id="content" version="1.0">
    <min-redundancy>1</min-redundancy>
    <documents><document type="item" mode="index"/></documents>
    <nodes><node hostalias="node1" distribution-key="0"/></nodes>
  </content>
</services>
)"},
          {"schemas/item.sd", text(R"(# Don't call onnx(pair) in a comment.
schema item {{
    document item {{
        field v type tensor<float>(d0[1],d1[2]) {{ indexing: attribute }}
        field ids type tensor<float>(d0[1],d1[3]) {{ indexing: attribute }}
        field a type double {{ indexing: attribute }}
        field b type double {{ indexing: attribute }}
        field e type tensor<bfloat16>(x[2]) {{ indexing: attribute }}
        field tokens type tensor<float>(d0[3]) {{ indexing: attribute }}
        field list type array<float> {{ indexing: attribute }}
        field colour type string {{ indexing: attribute }}
    }}
{}
}}
)",
                                   profiles)},
          {"files/pair.onnx", pair_model()},
          {"models/lookup.onnx", lookup_model()},
          {"models/dump.json", xgboost_dump()},
          {"models/fields.json", xgboost_dump({"attribute(a)", "attribute(b)", "attribute(list,0)"})},
          {"models/ranker.json", lightgbm_dump("lambdarank")},
          {"models/clicks.json", lightgbm_dump("binary sigmoid:1")}};
}

/// An id with a fraction is cut off on its way into a model.
inline constexpr const char* kFeed = R"([
{"put":"id:shop:item::1","fields":{"v":[1,2],"ids":[0,1,2.75],"a":1,"b":4,
  "e":[1,0.5],"tokens":[3,4,0],"list":[1,4,2],"colour":"red"}},
{"put":"id:shop:item::2","fields":{"v":[3,-1],"ids":[5,5,3],"a":3,"b":2,
  "e":[-2,3],"tokens":[5,0,0],"list":[5,0,3],"colour":"blue"}},
{"put":"id:shop:item::3","fields":{"v":[0.5,0],"ids":[4,0,0],"b":5,
  "e":[4,4],"tokens":[1,1,2],"list":[2],"colour":"pink"}}])";

inline constexpr const char* kBase = R"(
    rank-profile base {
        inputs {
            query(user) tensor<float>(d0[1],d1[2]): [[100, 200]]
        }
        onnx-model pair {
            file: files/pair.onnx
            input "x": attribute(v)
            output "y": score
        }
        function q() {
            expression: query(user)
        }
    }
)";

/// Each of its profiles but `base` ranks by a model.
inline Files every_call() {
  Files files = application_with(std::string(kBase) + R"(
    rank-profile plain inherits base {
        first-phase {
            expression: sum(onnx(pair).score)  # not onnx(pair).other
        }
    }
    rank-profile doubled inherits plain {
        function inline q() {
            expression: query(user) + query(user)
        }
    }
    rank-profile spelled inherits base {
        function both() {
            expression {
                onnxModel( pair ){d0:0,d1:0} -
                    2 * sum(onnx(pair, "out/2") * onnx(pair).out_2)
            }
        }
        first-phase { expression: attribute(b) }
        second-phase { expression: both }
        match-features: both onnx(pair).score
    }
    rank-profile reranked inherits spelled {
        global-phase {
            expression: sum(onnx(pair).out_2) + both
        }
    }
    rank-profile from-file inherits base { first-phase { expression: file:shared } }
    rank-profile by_path {
        function ids() {
            expression: attribute(ids)
        }
        first-phase {
            expression: sum(onnx("lookup.onnx"))
        }
    }
    rank-profile features {
        function mixed() {
            expression: attribute(b) - 1
        }
    }
    rank-profile forests inherits features {
        function clicks() {
            expression: lightgbm("clicks.json")
        }
        first-phase {
            expression: 1 - xgboost("dump.json") * lightgbm('ranker.json') + clicks
        }
        match-features { clicks }
    }
    rank-profile other_mix inherits forests {
        function mixed() {
            expression: attribute(b) * 2
        }
    })");
  files["schemas/shared.expression"] = "3 * sum(onnx(pair).score)\n";
  files["schemas/item/nested/outer.profile"] =
      "rank-profile outer inherits base {\r\n\tsecond-phase {\r\n\t\texpression: "
      "file:shared.expression\r\n\t}\r\n"
      "\trank-profile inner inherits outer {\r\n\t\tfirst-phase {\r\n\t\t\texpression: "
      "sum(onnx(pair).out_2)\r\n"
      "\t\t}\r\n\t}\r\n}\r\n";
  return files;
}

}  // namespace onnx2expr::testing
