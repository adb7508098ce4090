rank-profile model_functions {
    function model_0() {
        expression: attribute(a_b_0) - attribute(a_b_0_2)
    }

    function model_x_0() {
        expression: model_0 * attribute(if_)
    }

    function model_x_1() {
        expression: -model_0
    }
}
