rank-profile model_functions {
    function model_mask() {
        expression: join(reduce(attribute(mask), sum, d0), reduce(attribute(x), sum, d0), f(a,b)(if(a, b, log(0))))
    }

    function model_softmax_part() {
        expression: exp(model_mask - reduce(model_mask, max, d1))
    }

    function model_y() {
        expression: (model_softmax_part / reduce(model_softmax_part, sum, d1)) * tensor<float>(d0[1])(1)
    }
}
