rank-profile model {
    function model_t1() {
        expression: attribute(x){d0:0,d1:0}
    }

    function model_t2() {
        expression: attribute(x){d0:0,d1:1}
    }

    function model_forest1() {
        expression: (if(!(model_t1 >= 0.671000063419342), 1, 2) + if(model_t2 < -0.5, -0.25, 0.5))
    }

    function model_one() {
        expression: tensor(k[1])(1){k:0}
    }

    function model_rank_score() {
        expression: model_one * model_forest1
    }

    function model_score() {
        expression: tensor<float>(d0[1],d1[1]):[[tensor<float>(k[1]):[model_rank_score]{k:0}]]
    }

    first-phase {
        expression: model_rank_score
    }

    rank-properties {
        vespa.eval.use_fast_forest: true
    }
}
