rank-profile model_functions {
    function model_y() {
        expression: tensor<float>(d0[4],d1[6])(attribute(x){d0:(d0 % 2),d1:(d1 % 3)})
    }
}
