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

    function model_rank_score() {
        expression: (if(fabs(model_forest1) < 3.4028235677973366e+38, if((fabs(model_forest1) < 1.1754943508222875e-38) * (model_forest1 != 0), (model_forest1 + 9.466330862652142e-30) - 9.466330862652142e-30, (model_forest1 * 536870913) - ((model_forest1 * 536870913) - model_forest1)), model_forest1 * 1e+300) * 1)
    }

    function model_score() {
        expression: tensor<float>(d0[1],d1[1]):[[model_rank_score]]
    }

    first-phase {
        expression: model_rank_score
    }

    rank-properties {
        vespa.eval.use_fast_forest: true
    }
}
