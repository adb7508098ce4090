rank-profile model_functions {
    function model_masked() {
        expression: join(attribute(mask), attribute(x), f(a,b)(if(a, b, log(0))))
    }

    function model_t1() {
        expression: exp(model_masked - reduce(model_masked, max, d1))
    }

    function model_y() {
        expression: model_t1 / reduce(model_t1, sum, d1)
    }
}
