rank-profile model_functions {
    constants {
        constant(model_lookup_table) tensor<float>(d0[3],d1[2]): [[1,2],[3,4],[5,6]]
    }

    function model_lookup_index() {
        expression: cell_cast(map(attribute(ids), f(a)(if(a >= 0, min(a, 3), if(a >= -3, a + 3, 3)))), float)
    }

    function model_rows() {
        expression: tensor<float>(d0[1],d1[2],d2[2])(constant(model_lookup_table){d0:(model_lookup_index{d0:0,d1:(d1)}),d1:(d2)})
    }

    function model_y() {
        expression: rename(reduce(model_rows, avg, d1), d2, d1)
    }
}
