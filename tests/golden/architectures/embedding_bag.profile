rank-profile model {
    inputs {
        query(query_terms) tensor(d0[1],d1[3])
    }

    constants {
        constant(model_bag_table) tensor<float>(i[500],j[16])
        constant(model_dense_weights) tensor<float>(j[32],k[16])
        constant(model_dense_bias) tensor<float>(k[16])
        constant(model_dense_1_weights) tensor<float>(k[16])
    }

    function model_bag_GatherV2_index() {
        expression: cell_cast(map(reduce(query(query_terms), sum, d0), f(a)(if(a >= 0, min(a, 500), if(a >= -500, a + 500, 500)))), float)
    }

    function model_average_Mean() {
        expression: reduce(concat(constant(model_bag_table){i:(model_bag_GatherV2_index{d1:0})}, concat(constant(model_bag_table){i:(model_bag_GatherV2_index{d1:1})}, constant(model_bag_table){i:(model_bag_GatherV2_index{d1:2})}, i), i), sum, i) / 3
    }

    function model_bag_1_GatherV2_index() {
        expression: cell_cast(map(reduce(attribute(tags), sum, d0), f(a)(if(a >= 0, min(a, 500), if(a >= -500, a + 500, 500)))), float)
    }

    function model_bag_1_GatherV2_rows() {
        expression: concat(concat(constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:0})}, constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:1})}, i), concat(constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:2})}, concat(constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:3})}, constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:4})}, i), i), i)
    }

    function model_bag_1_GatherV2_rows_2() {
        expression: concat(concat(constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:5})}, constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:6})}, i), concat(constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:7})}, concat(constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:8})}, constant(model_bag_table){i:(model_bag_1_GatherV2_index{d1:9})}, i), i), i)
    }

    function model_score() {
        expression: reduce(map(reduce(concat(model_average_Mean, reduce(concat(model_bag_1_GatherV2_rows, model_bag_1_GatherV2_rows_2, i), sum, i) / 10, j) * constant(model_dense_weights), sum, j) + constant(model_dense_bias), f(a)(if(fabs(a) < 9.1, (((((((((69.1124517087 * (a * a)) + 43258.7376738) * (a * a)) + 5507011.06114) * (a * a)) + 189659191.206) * (a * a)) + 1376386816.18) * a) / ((((((((((a * a) + 2209.39893294) * (a * a)) + 577258.527751) * (a * a)) + 38140389.1675) * (a * a)) + 648454779.043) * (a * a)) + 1376386818.15), if(a > 0, 1, if(a < 0, -1, a))))) * constant(model_dense_1_weights), sum, k)
    }

    function model_match() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
