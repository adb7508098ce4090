rank-profile model {
    constants {
        constant(model_convs_0_weights) tensor<float>(i[32],k[8])
        constant(model_embedding_table) tensor<float>(d[100],d1[16])
        constant(model_convs_0_bias) tensor<float>(k[8])
        constant(model_convs_1_weights) tensor<float>(i[48],k[8])
        constant(model_convs_1_bias) tensor<float>(k[8])
        constant(model_head_weights) tensor<float>(k[16])
    }

    function model_embedding_Gather_index() {
        expression: cell_cast(map(reduce(attribute(words), sum, d0), f(a)(if(a >= 0, min(a, 100), if(a >= -100, a + 100, 100)))), float)
    }

    function model_permute() {
        expression: concat(concat(constant(model_embedding_table){d:(model_embedding_Gather_index{d1:0})}, concat(constant(model_embedding_table){d:(model_embedding_Gather_index{d1:1})}, constant(model_embedding_table){d:(model_embedding_Gather_index{d1:2})}, d0), d0), concat(constant(model_embedding_table){d:(model_embedding_Gather_index{d1:3})}, concat(constant(model_embedding_table){d:(model_embedding_Gather_index{d1:4})}, constant(model_embedding_table){d:(model_embedding_Gather_index{d1:5})}, d0), d0), d0)
    }

    function model_convs_0_Conv_part() {
        expression: reduce(constant(model_convs_0_weights) * tensor<float>(i[32],j[5])(model_permute{d0:((i % 2) + j),d1:(floor(i / 2))}), sum, i)
    }

    function model_convs_0_Conv_part_2() {
        expression: reduce(model_convs_0_Conv_part, max, j)
    }

    function model_convs_1_Conv_part() {
        expression: reduce(constant(model_convs_1_weights) * tensor<float>(i[48],j[4])(model_permute{d0:((i % 3) + j),d1:(floor(i / 3))}), sum, i)
    }

    function model_convs_1_Conv_part_2() {
        expression: reduce(model_convs_1_Conv_part, max, j)
    }

    function model_on_content_node() {
        expression: isNan(reduce(concat(tensor<float>(k[1])(sqrt(-1)), tensor<float>(k[1])(0), j), max, j){k:0})
    }

    function model_score() {
        expression: if(model_on_content_node, reduce(reduce(concat(concat(if(isNan(reduce(model_convs_0_Conv_part * model_convs_0_Conv_part, sum, j, k)), join(model_convs_0_Conv_part_2, reduce(model_convs_0_Conv_part * model_convs_0_Conv_part, sum, j), f(a,b)(if(isNan(b), b, a))), model_convs_0_Conv_part_2) + constant(model_convs_0_bias), if(isNan(reduce(model_convs_1_Conv_part * model_convs_1_Conv_part, sum, j, k)), join(model_convs_1_Conv_part_2, reduce(model_convs_1_Conv_part * model_convs_1_Conv_part, sum, j), f(a,b)(if(isNan(b), b, a))), model_convs_1_Conv_part_2) + constant(model_convs_1_bias), k), tensor<float>(k[16])(0), j), max, j) * constant(model_head_weights), sum, k) + -0.34375, reduce(join(concat(if(isNan(reduce(model_convs_0_Conv_part * model_convs_0_Conv_part, sum, j, k)), join(model_convs_0_Conv_part_2, reduce(model_convs_0_Conv_part * model_convs_0_Conv_part, sum, j), f(a,b)(if(isNan(b), b, a))), model_convs_0_Conv_part_2) + constant(model_convs_0_bias), if(isNan(reduce(model_convs_1_Conv_part * model_convs_1_Conv_part, sum, j, k)), join(model_convs_1_Conv_part_2, reduce(model_convs_1_Conv_part * model_convs_1_Conv_part, sum, j), f(a,b)(if(isNan(b), b, a))), model_convs_1_Conv_part_2) + constant(model_convs_1_bias), k), tensor<float>(k[16])(0), f(a,b)(if(a < b, b, a))) * constant(model_head_weights), sum, k) + -0.34375)
    }

    function model_quality() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
