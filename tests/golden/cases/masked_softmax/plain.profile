rank-profile model_functions {
    function model_masked() {
        expression: join(attribute(mask), attribute(x), f(a,b)(if(a, b, log(0))))
    }

    function model_softmax_part() {
        expression: exp(model_masked - reduce(model_masked, max, d1))
    }

    function model_y() {
        expression: model_softmax_part / reduce(model_softmax_part, sum, d1)
    }
}
