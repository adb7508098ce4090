rank-profile model {
    constants {
        constant(model_brands_table) tensor<float>(d[200],d1[8])
        constant(model_countries_constant) tensor(d[6])
        constant(model_countries_weights) tensor<float>(d[6],d1[8])
        constant(model_cross_0_weights) tensor<float>(d1[24],k[24])
        constant(model_cross_0_bias) tensor<float>(k[24])
        constant(model_cross_1_weights) tensor<float>(j[24],k[24])
        constant(model_cross_1_bias) tensor<float>(k[24])
        constant(model_deep_0_weights) tensor<float>(d1[24],k[16])
        constant(model_deep_0_bias) tensor<float>(k[16])
        constant(model_head_weights) tensor<float>(k[40])
    }

    function model_brands_Gather_index() {
        expression: (if(attribute(brand) >= 0, if(attribute(brand) > 200, 200, attribute(brand)), if(attribute(brand) >= -200, attribute(brand) + 200, 200)) * 1)
    }

    function model_countries_Gather_part() {
        expression: (if(attribute(country) >= 0, if(attribute(country) > 6, 6, attribute(country)), if(attribute(country) >= -6, attribute(country) + 6, 6)) * 1)
    }

    function model_cat() {
        expression: concat(concat(reduce(attribute(dense), sum, d0), constant(model_brands_table){d:(model_brands_Gather_index)}, d1), reduce(cell_cast(join(model_countries_Gather_part, constant(model_countries_constant), f(a,b)((floor(fabs(a)) == b) * (a > -1))), float) * constant(model_countries_weights), sum, d), d1)
    }

    function model_add() {
        expression: (rename(model_cat, d1, k) * (reduce(model_cat * constant(model_cross_0_weights), sum, d1) + constant(model_cross_0_bias))) + rename(model_cat, d1, k)
    }

    function model_on_content_node() {
        expression: isNan(reduce(concat(tensor<float>(k[1])(sqrt(-1)), tensor<float>(k[1])(0), j), max, j){k:0})
    }

    function model_score() {
        expression: if(model_on_content_node, sigmoid(reduce(concat((rename(model_cat, d1, k) * (reduce(rename(model_add, k, j) * constant(model_cross_1_weights), sum, j) + constant(model_cross_1_bias))) + model_add, reduce(concat(reduce(model_cat * constant(model_deep_0_weights), sum, d1) + constant(model_deep_0_bias), tensor<float>(k[16])(0), j), max, j), k) * constant(model_head_weights), sum, k) + -0.375), sigmoid(reduce(concat((rename(model_cat, d1, k) * (reduce(rename(model_add, k, j) * constant(model_cross_1_weights), sum, j) + constant(model_cross_1_bias))) + model_add, join(reduce(model_cat * constant(model_deep_0_weights), sum, d1) + constant(model_deep_0_bias), tensor<float>(k[16])(0), f(a,b)(if(a < b, b, a))), k) * constant(model_head_weights), sum, k) + -0.375))
    }

    function model_ctr() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
