rank-profile model {
    inputs {
        query(query_tokens) tensor<float>(d0[1],d1[4],d2[32])
    }

    constants {
        constant(model_linear_weights) tensor<float>(j[32],k[16])
    }

    function model_normalize_LpNormalization_query() {
        expression: rename(reduce(reduce(rename(query(query_tokens), (d1, d2), (i, j)), sum, d0) * constant(model_linear_weights), sum, j), (i, k), (d0, d1))
    }

    function model_normalize_LpNormalization_query_2() {
        expression: sqrt(reduce(model_normalize_LpNormalization_query * model_normalize_LpNormalization_query, sum, d1))
    }

    function model_MatMul_query() {
        expression: rename(model_normalize_LpNormalization_query / join(model_normalize_LpNormalization_query_2 == 0, model_normalize_LpNormalization_query_2, f(a,b)(if(a, exp(1000), b))), (d0, d1), (k, j))
    }

    function model_normalize_1_LpNormalization_part() {
        expression: rename(reduce(reduce(rename(attribute(doc_tokens), (d1, d2), (i, j)), sum, d0) * constant(model_linear_weights), sum, j), k, j)
    }

    function model_normalize_1_LpNormalization_part_2() {
        expression: sqrt(reduce((model_normalize_1_LpNormalization_part * model_normalize_1_LpNormalization_part) * tensor<float>(j[16])(1), sum, j))
    }

    function model_ReduceMax_part() {
        expression: rename(reduce(model_MatMul_query * (model_normalize_1_LpNormalization_part / join(model_normalize_1_LpNormalization_part_2 == 0, model_normalize_1_LpNormalization_part_2, f(a,b)(if(a, exp(1000), b)))), sum, j), i, j)
    }

    function model_ReduceMax_part_2() {
        expression: reduce(model_ReduceMax_part, max, j)
    }

    function model_score() {
        expression: reduce(if(isNan(reduce(model_ReduceMax_part * model_ReduceMax_part, sum, j, k)), join(model_ReduceMax_part_2, reduce(model_ReduceMax_part * model_ReduceMax_part, sum, j), f(a,b)(if(isNan(b), b, a))), model_ReduceMax_part_2), sum, k)
    }

    function model_maxsim() {
        expression: tensor<float>(d0[1]):[model_score]
    }

    first-phase {
        expression: model_score
    }
}
