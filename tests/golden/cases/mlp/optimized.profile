rank-profile model {
    constants {
        constant(model_hidden_weights) tensor<float>(k[2],m[3]): [[0.5,-1,2],[1.5,0.25,-0.75]]
    }

    function model_rank_score() {
        expression: sigmoid(reduce(relu(reduce(reduce(rename(attribute(x), d1, m), sum, d0) * constant(model_hidden_weights), sum, m) + tensor<float>(k[2]):[0.125, -0.5]) * tensor<float>(k[2]):[1, -2], sum, k))
    }

    function model_score() {
        expression: tensor<float>(d0[1],d1[1]):[[model_rank_score]]
    }

    first-phase {
        expression: model_rank_score
    }
}
