rank-profile model_functions {
    constants {
        constant(model_rows_table) tensor<float>(d0[2]): [2,0]
    }

    function model_cells_index() {
        expression: cell_cast(map(tensor(d0[2])(attribute(indices){d0:(d0),d1:0}), f(a)(if(a >= 0, min(a, 3), if(a >= -3, a + 3, 3)))), float)
    }

    function model_cells_index_2() {
        expression: cell_cast(map(tensor(d0[2])(attribute(indices){d0:(d0),d1:1}), f(a)(if(a >= 0, min(a, 4), if(a >= -4, a + 4, 4)))), float)
    }

    function model_cells() {
        expression: tensor<float>(d0[2])(attribute(data){d0:(model_cells_index{d0:(d0)}),d1:(model_cells_index_2{d0:(d0)})})
    }

    function model_rows() {
        expression: tensor<float>(d0[2],d1[4])(attribute(data){d0:(constant(model_rows_table){d0:(d0)}),d1:(d1)})
    }
}
