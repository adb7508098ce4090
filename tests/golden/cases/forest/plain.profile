rank-profile model {
    function model_x_cell_0() {
        expression: attribute(x){d0:0,d1:0}
    }

    function model_x_cell_1() {
        expression: attribute(x){d0:0,d1:1}
    }

    function model_forest1() {
        expression: (if(!(model_x_cell_0 >= 0.671000063419342), 1, 2) + if(model_x_cell_1 < -0.5, -0.25, 0.5))
    }

    function model_score() {
        expression: tensor<float>(d0[1],d1[1]):[[model_forest1]]
    }

    function model_rank_score() {
        expression: model_score{d0:0,d1:0}
    }

    first-phase {
        expression: model_rank_score
    }

    rank-properties {
        vespa.eval.use_fast_forest: true
    }
}
