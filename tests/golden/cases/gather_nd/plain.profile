rank-profile model_functions {
    constants {
        constant(model_c1) tensor<float>(d0[2]): [2,0]
    }

    function model_t1() {
        expression: cell_cast(map(tensor(d0[2])(attribute(indices){d0:(d0),d1:0}), f(a)(if(a >= 0, min(a, 3), if(a >= -3, a + 3, 3)))), float)
    }

    function model_t2() {
        expression: cell_cast(map(tensor(d0[2])(attribute(indices){d0:(d0),d1:1}), f(a)(if(a >= 0, min(a, 4), if(a >= -4, a + 4, 4)))), float)
    }

    function model_cells() {
        expression: tensor<float>(d0[2])(attribute(data){d0:(model_t1{d0:(d0)}),d1:(model_t2{d0:(d0)})})
    }

    function model_rows() {
        expression: tensor<float>(d0[2],d1[4])(attribute(data){d0:(constant(model_c1){d0:(d0)}),d1:(d1)})
    }
}
