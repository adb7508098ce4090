rank-profile model_functions {
    function model_cells_index() {
        expression: cell_cast(map(tensor(k[2])(attribute(indices){d0:(k),d1:0}), f(a)(if(a >= 0, min(a, 3), if(a >= -3, a + 3, 3)))), float)
    }

    function model_cells_index_2() {
        expression: cell_cast(map(tensor(k[2])(attribute(indices){d0:(k),d1:1}), f(a)(if(a >= 0, min(a, 4), if(a >= -4, a + 4, 4)))), float)
    }

    function model_cells() {
        expression: tensor<float>(d0[2]):[attribute(data){d0:(model_cells_index{k:0}),d1:(model_cells_index_2{k:0})}, attribute(data){d0:(model_cells_index{k:1}),d1:(model_cells_index_2{k:1})}]
    }

    function model_rows() {
        expression: tensor<float>(d0[2],d1[4])(attribute(data){d0:((d0 * -2) + 2),d1:(d1)})
    }
}
