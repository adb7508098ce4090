rank-profile model {
    constants {
        constant(model_hidden_weights) tensor<float>(d0[2],d1[3]): [[0.5,-1,2],[1.5,0.25,-0.75]]
    }

    function model_hidden() {
        expression: reduce(rename(attribute(x), d1, k0) * rename(rename(constant(model_hidden_weights), (d0, d1), (d1, d0)), d0, k0), sum, k0) + rename(tensor<float>(d0[2]):[0.125, -0.5], d0, d1)
    }

    function model_active() {
        expression: relu(model_hidden)
    }

    function model_logit() {
        expression: reduce(rename(model_active, d1, k0) * rename(tensor<float>(d0[2],d1[1]):[[1], [-2]], d0, k0), sum, k0)
    }

    function model_score() {
        expression: sigmoid(model_logit)
    }

    function model_rank_score() {
        expression: model_score{d0:0,d1:0}
    }

    first-phase {
        expression: model_rank_score
    }
}
