rank-profile model {
    constants {
        constant(model_query_weights) tensor<float>(d0[16],k[16])
        constant(model_query_bias) tensor<float>(d0[16])
        constant(model_key_weights) tensor<float>(d0[16],k[16])
        constant(model_key_bias) tensor<float>(d0[16])
        constant(model_value_weights) tensor<float>(d0[16],k[16])
        constant(model_value_bias) tensor<float>(d0[16])
        constant(model_attention_output_weights) tensor<float>(i[16],k[16])
        constant(model_attention_output_bias) tensor<float>(k[16])
        constant(model_attention_norm_weights) tensor<float>(k[16])
        constant(model_attention_norm_bias) tensor<float>(k[16])
        constant(model_intermediate_weights) tensor<float>(j[16],k[32])
        constant(model_intermediate_bias) tensor<float>(j[32])
        constant(model_layer_0_output_weights) tensor<float>(j[32],k[16])
        constant(model_layer_0_output_bias) tensor<float>(k[16])
        constant(model_layer_0_norm_weights) tensor<float>(k[16])
        constant(model_layer_0_norm_bias) tensor<float>(k[16])
        constant(model_classifier_weights) tensor<float>(k[16])
    }

    function model_tokens_cells() {
        expression: reduce(rename(attribute(tokens), (d1, d2), (j, k)), sum, d0)
    }

    function model_query_Add() {
        expression: reduce(rename(model_tokens_cells, j, d1) * constant(model_query_weights), sum, k) + constant(model_query_bias)
    }

    function model_key_Add() {
        expression: reduce(rename(model_tokens_cells, j, d1) * constant(model_key_weights), sum, k) + constant(model_key_bias)
    }

    function model_attention_Mul() {
        expression: reduce(tensor<float>(d0[4],d1[4],d2[8])(model_query_Add{d0:((d0 * 4) + d1),d1:(d2)}) * tensor<float>(d0[4],d1[4],k[8])(model_key_Add{d0:((d0 * 4) + d1),d1:(k)}), sum, d1) * 0.5
    }

    function model_attention_Softmax_part() {
        expression: reduce(model_attention_Mul, max, k) - model_attention_Mul
    }

    function model_attention_Softmax_part_2() {
        expression: join(1, pow(pow(pow(pow((pow(pow((((((((((((model_attention_Softmax_part * 1.3620068716249916e-14) + 9.37740987291824e-13) * model_attention_Softmax_part) + 3.809697557421998e-10) * model_attention_Softmax_part) + 2.0033716907619237e-07) * model_attention_Softmax_part) + 3.558965545380488e-05) * model_attention_Softmax_part) + 0.0039062537252902985) * model_attention_Softmax_part) + 0.5000001788139343, 2), 2) * model_attention_Softmax_part) + 1, 2), 2), 2), 2), f(a,b)(a / b))
    }

    function model_value_Add() {
        expression: reduce(rename(model_tokens_cells, j, d1) * constant(model_value_weights), sum, k) + constant(model_value_bias)
    }

    function model_attention_Transpose_3() {
        expression: reduce((model_attention_Softmax_part_2 / reduce(model_attention_Softmax_part_2, sum, k)) * tensor<float>(d0[4],d1[4],k[8])(model_value_Add{d0:((d0 * 4) + d1),d1:(k)}), sum, k)
    }

    function model_attention_Add() {
        expression: reduce(tensor<float>(i[16],j[8])(model_attention_Transpose_3{d0:(floor(i / 4)),d1:(i % 4),d2:(j)}) * constant(model_attention_output_weights), sum, i) + constant(model_attention_output_bias) + model_tokens_cells
    }

    function model_attention_norm_LayerNormalization_part() {
        expression: model_attention_Add - (reduce(model_attention_Add, sum, k) / 16)
    }

    function model_attention_norm_LayerNormalization() {
        expression: ((model_attention_norm_LayerNormalization_part * (join(1, sqrt((reduce(model_attention_norm_LayerNormalization_part * model_attention_norm_LayerNormalization_part, sum, k) / 16) + 9.999999747378752e-06), f(a,b)(a / b)))) * constant(model_attention_norm_weights)) + constant(model_attention_norm_bias)
    }

    function model_intermediate_Add() {
        expression: rename(reduce(rename(model_attention_norm_LayerNormalization, (j, k), (i, j)) * constant(model_intermediate_weights), sum, j), k, j) + constant(model_intermediate_bias)
    }

    function model_on_content_node() {
        expression: isNan(reduce(concat(tensor<float>(k[1])(sqrt(-1)), tensor<float>(k[1])(0), j), max, j){k:0})
    }

    function model_layer_0_Add() {
        expression: if(model_on_content_node, rename(reduce(((model_intermediate_Add * (erf(model_intermediate_Add * 0.7071067690849304) + 1)) * 0.5) * constant(model_layer_0_output_weights), sum, j), i, j) + constant(model_layer_0_output_bias) + model_attention_norm_LayerNormalization, rename(reduce(((model_intermediate_Add * (map(model_intermediate_Add * 0.7071067690849304, f(a)(if(isNan(a), sqrt(-1), erf(a)))) + 1)) * 0.5) * constant(model_layer_0_output_weights), sum, j), i, j) + constant(model_layer_0_output_bias) + model_attention_norm_LayerNormalization)
    }

    function model_layer_0_norm_LayerNormalization_part() {
        expression: model_layer_0_Add - (reduce(model_layer_0_Add, sum, k) / 16)
    }

    function model_score() {
        expression: reduce((reduce(((model_layer_0_norm_LayerNormalization_part * (join(1, sqrt((reduce(model_layer_0_norm_LayerNormalization_part * model_layer_0_norm_LayerNormalization_part, sum, k) / 16) + 9.999999747378752e-06), f(a,b)(a / b)))) * constant(model_layer_0_norm_weights)) + constant(model_layer_0_norm_bias), sum, j) / 8) * constant(model_classifier_weights), sum, k) + 0.15625
    }

    function model_logit() {
        expression: tensor<float>(d0[1],d1[1]):[[model_score]]
    }

    first-phase {
        expression: model_score
    }
}
