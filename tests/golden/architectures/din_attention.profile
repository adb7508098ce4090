rank-profile model {
    inputs {
        query(query_history) tensor(d0[1],d1[6])
    }

    constants {
        constant(model_items_1_table) tensor<float>(j[100],k[16])
        constant(model_attention_0_weights) tensor<float>(i[48],k[16])
        constant(model_attention_0_bias) tensor<float>(k[16])
        constant(model_attention_2_weights) tensor<float>(k[16])
        constant(model_head_weights) tensor<float>(k[32])
    }

    function model_items_1_Gather_index() {
        expression: (if(attribute(item) >= 0, if(attribute(item) > 100, 100, attribute(item)), if(attribute(item) >= -100, attribute(item) + 100, 100)) * 1)
    }

    function model_Squeeze() {
        expression: constant(model_items_1_table){j:(model_items_1_Gather_index)}
    }

    function model_items_Gather_index() {
        expression: cell_cast(map(reduce(query(query_history), sum, d0), f(a)(if(a >= 0, min(a, 100), if(a >= -100, a + 100, 100)))), float)
    }

    function model_items_Gather() {
        expression: concat(concat(constant(model_items_1_table){j:(model_items_Gather_index{d1:0})}, concat(constant(model_items_1_table){j:(model_items_Gather_index{d1:1})}, constant(model_items_1_table){j:(model_items_Gather_index{d1:2})}, j), j), concat(constant(model_items_1_table){j:(model_items_Gather_index{d1:3})}, concat(constant(model_items_1_table){j:(model_items_Gather_index{d1:4})}, constant(model_items_1_table){j:(model_items_Gather_index{d1:5})}, j), j), j)
    }

    function model_Concat_query() {
        expression: rename(model_items_Gather, k, i)
    }

    function model_on_content_node() {
        expression: isNan(reduce(concat(tensor<float>(k[1])(sqrt(-1)), tensor<float>(k[1])(0), j), max, j){k:0})
    }

    function model_attention_2_MatMul() {
        expression: if(model_on_content_node, reduce(reduce(concat(reduce(concat(concat(rename(model_Squeeze, k, i) * tensor<float>(j[6])(1), model_Concat_query, i), rename(model_Squeeze, k, i) * model_Concat_query, i) * constant(model_attention_0_weights), sum, i) + constant(model_attention_0_bias), tensor<float>(j[6],k[16])(0), i), max, i) * constant(model_attention_2_weights), sum, k), reduce(join(reduce(concat(concat(rename(model_Squeeze, k, i) * tensor<float>(j[6])(1), model_Concat_query, i), rename(model_Squeeze, k, i) * model_Concat_query, i) * constant(model_attention_0_weights), sum, i) + constant(model_attention_0_bias), tensor<float>(j[6],k[16])(0), f(a,b)(if(a < b, b, a))) * constant(model_attention_2_weights), sum, k))
    }

    function model_attention_Softmax_part() {
        expression: exp(model_attention_2_MatMul - reduce(model_attention_2_MatMul, max, j))
    }

    function model_score() {
        expression: sigmoid(reduce(concat(reduce((model_attention_Softmax_part / reduce(model_attention_Softmax_part, sum, j)) * model_items_Gather, sum, j), model_Squeeze, k) * constant(model_head_weights), sum, k) + -0.3125)
    }

    function model_ctr() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
