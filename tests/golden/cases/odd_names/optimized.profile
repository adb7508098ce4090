rank-profile model_functions {
    function model_Sub() {
        expression: attribute(a_b_0) - attribute(a_b_0_2)
    }

    function model_x_0() {
        expression: model_Sub * attribute(if_)
    }

    function model_x_1() {
        expression: model_Sub * -1
    }
}
