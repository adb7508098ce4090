rank-profile model {
    inputs {
        query(query) tensor<float>(d0[1],d1[32])
    }

    constants {
        constant(model_fc_0_weights) tensor<float>(d1[64],j[48])
        constant(model_fc_0_bias) tensor<float>(j[48])
        constant(model_fc_2_weights) tensor<float>(j[48],k[16])
        constant(model_fc_2_bias) tensor<float>(k[16])
        constant(model_fc_4_weights) tensor<float>(k[16])
    }

    function model_query_cells() {
        expression: reduce(query(query), sum, d0)
    }

    function model_on_content_node() {
        expression: isNan(reduce(concat(tensor<float>(k[1])(sqrt(-1)), tensor<float>(k[1])(0), j), max, j){k:0})
    }

    function model_score() {
        expression: if(model_on_content_node, sigmoid(reduce(reduce(concat(reduce(reduce(concat(reduce(concat(model_query_cells, reduce(attribute(doc), sum, d0), d1) * constant(model_fc_0_weights), sum, d1) + constant(model_fc_0_bias), tensor<float>(j[48])(0), i), max, i) * constant(model_fc_2_weights), sum, j) + constant(model_fc_2_bias), tensor<float>(k[16])(0), j), max, j) * constant(model_fc_4_weights), sum, k) + 0.46875), sigmoid(reduce(join(reduce(join(reduce(concat(model_query_cells, reduce(attribute(doc), sum, d0), d1) * constant(model_fc_0_weights), sum, d1) + constant(model_fc_0_bias), tensor<float>(j[48])(0), f(a,b)(if(a < b, b, a))) * constant(model_fc_2_weights), sum, j) + constant(model_fc_2_bias), tensor<float>(k[16])(0), f(a,b)(if(a < b, b, a))) * constant(model_fc_4_weights), sum, k) + 0.46875))
    }

    function model_relevance() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
