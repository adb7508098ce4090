rank-profile model {
    inputs {
        query(query) tensor<float>(d0[1],d1[24])
    }

    constants {
        constant(model_query_tower_0_weights) tensor<float>(d1[24],j[32])
        constant(model_query_tower_0_bias) tensor<float>(j[32])
        constant(model_query_tower_2_weights) tensor<float>(j[32],k[16])
        constant(model_query_tower_2_bias) tensor<float>(k[16])
        constant(model_doc_tower_0_weights) tensor<float>(d1[32],j[32])
        constant(model_doc_tower_0_bias) tensor<float>(j[32])
        constant(model_doc_tower_2_weights) tensor<float>(j[32],k[16])
        constant(model_doc_tower_2_bias) tensor<float>(k[16])
    }

    function model_on_content_node() {
        expression: isNan(reduce(concat(tensor<float>(k[1])(sqrt(-1)), tensor<float>(k[1])(0), j), max, j){k:0})
    }

    function model_query_tower_2_Gemm() {
        expression: if(model_on_content_node, reduce(reduce(concat(reduce(reduce(query(query), sum, d0) * constant(model_query_tower_0_weights), sum, d1) + constant(model_query_tower_0_bias), tensor<float>(j[32])(0), i), max, i) * constant(model_query_tower_2_weights), sum, j) + constant(model_query_tower_2_bias), reduce(join(reduce(reduce(query(query), sum, d0) * constant(model_query_tower_0_weights), sum, d1) + constant(model_query_tower_0_bias), tensor<float>(j[32])(0), f(a,b)(if(a < b, b, a))) * constant(model_query_tower_2_weights), sum, j) + constant(model_query_tower_2_bias))
    }

    function model_score() {
        expression: if(model_on_content_node, reduce(model_query_tower_2_Gemm * (reduce(reduce(concat(reduce(reduce(attribute(doc), sum, d0) * constant(model_doc_tower_0_weights), sum, d1) + constant(model_doc_tower_0_bias), tensor<float>(j[32])(0), i), max, i) * constant(model_doc_tower_2_weights), sum, j) + constant(model_doc_tower_2_bias)), sum, k), reduce(model_query_tower_2_Gemm * (reduce(join(reduce(reduce(attribute(doc), sum, d0) * constant(model_doc_tower_0_weights), sum, d1) + constant(model_doc_tower_0_bias), tensor<float>(j[32])(0), f(a,b)(if(a < b, b, a))) * constant(model_doc_tower_2_weights), sum, j) + constant(model_doc_tower_2_bias)), sum, k))
    }

    function model_similarity() {
        expression: tensor<float>(d0[1]):[model_score]
    }

    first-phase {
        expression: model_score
    }
}
