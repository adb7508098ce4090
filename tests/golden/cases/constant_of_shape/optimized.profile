rank-profile model_functions {
    function model_y() {
        expression: attribute(x) + 0.5
    }

    function model_filled() {
        expression: tensor<float>(d0[100],d1[100])(0.5)
    }
}
