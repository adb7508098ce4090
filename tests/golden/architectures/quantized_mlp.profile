rank-profile model {
    constants {
        constant(model_fc_0_weights) tensor<float>(j[32],k[16])
        constant(model_fc_0_bias) tensor<float>(k[16])
        constant(model_fc_2_weights) tensor<float>(k[16])
    }

    function model_features_QuantizeLinear_part() {
        expression: reduce(rename(attribute(features), d1, j), sum, d0) / 0.03125
    }

    function model_on_content_node() {
        expression: isNan(reduce(concat(tensor<float>(k[1])(sqrt(-1)), tensor<float>(k[1])(0), j), max, j){k:0})
    }

    function model_score() {
        expression: if(model_on_content_node, reduce((map(map(reduce(concat(reduce(((reduce(concat(reduce(concat(tensor<float>(j[32])(0), if(reduce(model_features_QuantizeLinear_part * model_features_QuantizeLinear_part, sum, j) < 8796093022208, (model_features_QuantizeLinear_part + 12582912) - 12582912, map(model_features_QuantizeLinear_part, f(a)(if(fabs(a) < 4.503599627370496e+15, if(a < 0, -((4.503599627370496e+15 - a) - 4.503599627370496e+15), (a + 4.503599627370496e+15) - 4.503599627370496e+15), a)))) + 128, i), max, i), tensor<float>(j[32])(255), i), min, i) - 128) * 0.03125) * constant(model_fc_0_weights), sum, j) + constant(model_fc_0_bias), tensor<float>(k[16])(0), j), max, j) / 0.0625, f(a)(if(fabs(a) < 4.503599627370496e+15, if(a < 0, -((4.503599627370496e+15 - a) - 4.503599627370496e+15), (a + 4.503599627370496e+15) - 4.503599627370496e+15), a))) + 0, f(a)(if(a > 0, min(a, 255), 0))) * 0.0625) * constant(model_fc_2_weights), sum, k) + 0.1875, reduce((map(map(join(reduce(((join(join(tensor<float>(j[32])(0), if(reduce(model_features_QuantizeLinear_part * model_features_QuantizeLinear_part, sum, j) < 8796093022208, (model_features_QuantizeLinear_part + 12582912) - 12582912, map(model_features_QuantizeLinear_part, f(a)(if(fabs(a) < 4.503599627370496e+15, if(a < 0, -((4.503599627370496e+15 - a) - 4.503599627370496e+15), (a + 4.503599627370496e+15) - 4.503599627370496e+15), a)))) + 128, f(a,b)(if(a < b, b, a))), tensor<float>(j[32])(255), f(a,b)(if(a > b, b, a))) - 128) * 0.03125) * constant(model_fc_0_weights), sum, j) + constant(model_fc_0_bias), tensor<float>(k[16])(0), f(a,b)(if(a < b, b, a))) / 0.0625, f(a)(if(fabs(a) < 4.503599627370496e+15, if(a < 0, -((4.503599627370496e+15 - a) - 4.503599627370496e+15), (a + 4.503599627370496e+15) - 4.503599627370496e+15), a))) + 0, f(a)(if(a > 0, min(a, 255), 0))) * 0.0625) * constant(model_fc_2_weights), sum, k) + 0.1875)
    }

    function model_logit() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
