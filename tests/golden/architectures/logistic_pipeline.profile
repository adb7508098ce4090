rank-profile model {
    constants {
        constant(model_Imputer_constant) tensor<float>(j[6])
        constant(model_Scaler_weights) tensor<float>(j[6])
        constant(model_LinearClassifier_weights) tensor<float>(j[6],k[2])
    }

    function model_LinearClassifier_part() {
        expression: reduce(((join(reduce(rename(attribute(X), d1, j), sum, d0), constant(model_Imputer_constant), f(a,b)(if(isNan(a), b, a))) - constant(model_Imputer_constant)) * constant(model_Scaler_weights)) * constant(model_LinearClassifier_weights), sum, j) + tensor<float>(k[2]):[0.25, -0.25]
    }

    function model_LinearClassifier_part_2() {
        expression: reduce(model_LinearClassifier_part * model_LinearClassifier_part, sum, k)
    }

    function model_label() {
        expression: tensor(d0[1]):[reduce(join(join(model_LinearClassifier_part, if(isNan(model_LinearClassifier_part_2), model_LinearClassifier_part_2, reduce(model_LinearClassifier_part, max, k)), f(a,b)((a == b) || (isNan(a) != 0))), tensor<float>(k[2]):[0, 1], f(a,b)(if(a, b, 1))), min, k)]
    }

    function model_LinearClassifier() {
        expression: sigmoid(model_LinearClassifier_part)
    }

    function model_probabilities() {
        expression: rename(model_LinearClassifier, k, d1) * tensor<float>(d0[1])(1)
    }

    function model_score() {
        expression: model_LinearClassifier{k:1}
    }

    first-phase {
        expression: model_score
    }
}
