rank-profile model {
    constants {
        constant(model_linear_table) tensor<float>(k[300])
        constant(model_embedding_table) tensor<float>(j[300],k[8])
        constant(model_deep_0_weights) tensor<float>(j[32],k[16])
        constant(model_deep_0_bias) tensor<float>(k[16])
        constant(model_deep_2_weights) tensor<float>(k[16])
    }

    function model_linear_Gather_index() {
        expression: cell_cast(map(reduce(attribute(fields), sum, d0), f(a)(if(a >= 0, min(a, 300), if(a >= -300, a + 300, 300)))), float)
    }

    function model_linear_Gather_index_2() {
        expression: model_linear_Gather_index{d1:0}
    }

    function model_linear_Gather_index_3() {
        expression: model_linear_Gather_index{d1:1}
    }

    function model_linear_Gather_index_4() {
        expression: model_linear_Gather_index{d1:2}
    }

    function model_linear_Gather_index_5() {
        expression: model_linear_Gather_index{d1:3}
    }

    function model_embedding_Gather() {
        expression: concat(concat(constant(model_embedding_table){j:(model_linear_Gather_index_2)}, constant(model_embedding_table){j:(model_linear_Gather_index_3)}, j), concat(constant(model_embedding_table){j:(model_linear_Gather_index_4)}, constant(model_embedding_table){j:(model_linear_Gather_index_5)}, j), j)
    }

    function model_fm_ReduceSum() {
        expression: reduce(model_embedding_Gather, sum, j)
    }

    function model_on_content_node() {
        expression: isNan(reduce(concat(tensor<float>(k[1])(sqrt(-1)), tensor<float>(k[1])(0), j), max, j){k:0})
    }

    function model_score() {
        expression: if(model_on_content_node, sigmoid(reduce(tensor<float>(k[4]):[constant(model_linear_table){k:(model_linear_Gather_index_2)}, constant(model_linear_table){k:(model_linear_Gather_index_3)}, constant(model_linear_table){k:(model_linear_Gather_index_4)}, constant(model_linear_table){k:(model_linear_Gather_index_5)}], sum, k) + (reduce((model_fm_ReduceSum * model_fm_ReduceSum) - reduce(model_embedding_Gather * model_embedding_Gather, sum, j), sum, k) * 0.5) + (reduce(reduce(concat(reduce(tensor<float>(j[32])(model_embedding_Gather{j:(floor(j / 8)),k:(j % 8)}) * constant(model_deep_0_weights), sum, j) + constant(model_deep_0_bias), tensor<float>(k[16])(0), j), max, j) * constant(model_deep_2_weights), sum, k) + 0.40625)), sigmoid(reduce(tensor<float>(k[4]):[constant(model_linear_table){k:(model_linear_Gather_index_2)}, constant(model_linear_table){k:(model_linear_Gather_index_3)}, constant(model_linear_table){k:(model_linear_Gather_index_4)}, constant(model_linear_table){k:(model_linear_Gather_index_5)}], sum, k) + (reduce((model_fm_ReduceSum * model_fm_ReduceSum) - reduce(model_embedding_Gather * model_embedding_Gather, sum, j), sum, k) * 0.5) + (reduce(join(reduce(tensor<float>(j[32])(model_embedding_Gather{j:(floor(j / 8)),k:(j % 8)}) * constant(model_deep_0_weights), sum, j) + constant(model_deep_0_bias), tensor<float>(k[16])(0), f(a,b)(if(a < b, b, a))) * constant(model_deep_2_weights), sum, k) + 0.40625)))
    }

    function model_ctr() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
