rank-profile model {
    inputs {
        query(query_clicks) tensor<float>(d0[3],d1[1],d2[8])
    }

    constants {
        constant(model_gru_weights) tensor<float>(j[8],k[48])
        constant(model_gru_bias) tensor<float>(d1[48])
        constant(model_gru_bias_2) tensor<float>(d0[32])
        constant(model_gru_weights_2) tensor<float>(d[16])
        constant(model_gru_weights_3) tensor<float>(d[16],d0[48])
        constant(model_gru_bias_3) tensor<float>(d0[48])
        constant(model_project_weights) tensor<float>(d[16],d1[16])
        constant(model_project_bias) tensor<float>(d1[16])
    }

    function model_gru_GRU_query() {
        expression: rename(reduce(rename(reduce(rename(query(query_clicks), (d0, d1, d2), (i, j, k)), sum, j), k, j) * constant(model_gru_weights), sum, j), (i, k), (d0, d1)) + constant(model_gru_bias)
    }

    function model_gru_GRU_query_2() {
        expression: sigmoid(tensor<float>(d0[32])(model_gru_GRU_query{d0:0,d1:(d0)}) + constant(model_gru_bias_2))
    }

    function model_gru_GRU_query_3() {
        expression: (1 - tensor<float>(d[16])(model_gru_GRU_query_2{d0:(d)})) * tanh(tensor<float>(d[16])(model_gru_GRU_query{d0:0,d1:(d + 32)}) + (tensor<float>(d[16])(model_gru_GRU_query_2{d0:(d + 16)}) * constant(model_gru_weights_2)))
    }

    function model_gru_GRU_query_4() {
        expression: reduce(model_gru_GRU_query_3 * constant(model_gru_weights_3), sum, d) + constant(model_gru_bias_3)
    }

    function model_gru_GRU_query_5() {
        expression: sigmoid(tensor<float>(d0[32])(model_gru_GRU_query{d0:1,d1:(d0)}) + tensor<float>(d0[32])(model_gru_GRU_query_4{d0:(d0)}))
    }

    function model_gru_GRU_query_6() {
        expression: tensor<float>(d[16])(model_gru_GRU_query_5{d0:(d)})
    }

    function model_gru_GRU_query_7() {
        expression: ((join(1, model_gru_GRU_query_6, f(a,b)(a - b))) * tanh(tensor<float>(d[16])(model_gru_GRU_query{d0:1,d1:(d + 32)}) + (tensor<float>(d[16])(model_gru_GRU_query_5{d0:(d + 16)}) * tensor<float>(d[16])(model_gru_GRU_query_4{d0:(d + 32)})))) + (model_gru_GRU_query_6 * model_gru_GRU_query_3)
    }

    function model_gru_GRU_query_8() {
        expression: reduce(model_gru_GRU_query_7 * constant(model_gru_weights_3), sum, d) + constant(model_gru_bias_3)
    }

    function model_gru_GRU_query_9() {
        expression: sigmoid(tensor<float>(d0[32])(model_gru_GRU_query{d0:2,d1:(d0)}) + tensor<float>(d0[32])(model_gru_GRU_query_8{d0:(d0)}))
    }

    function model_gru_GRU_query_10() {
        expression: tensor<float>(d[16])(model_gru_GRU_query_9{d0:(d)})
    }

    function model_project_Gemm() {
        expression: reduce((((join(1, model_gru_GRU_query_10, f(a,b)(a - b))) * tanh(tensor<float>(d[16])(model_gru_GRU_query{d0:2,d1:(d + 32)}) + (tensor<float>(d[16])(model_gru_GRU_query_9{d0:(d + 16)}) * tensor<float>(d[16])(model_gru_GRU_query_8{d0:(d + 32)})))) + (model_gru_GRU_query_10 * model_gru_GRU_query_7)) * constant(model_project_weights), sum, d) + constant(model_project_bias)
    }

    function model_score() {
        expression: reduce(model_project_Gemm * reduce(attribute(doc), sum, d0), sum, d1)
    }

    function model_affinity() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
