rank-profile model_functions {
    constants {
        constant(model_lookup_weights) tensor<float>(c[3],d1[2]): [[1,2],[3,4],[5,6]]
    }

    function model_y() {
        expression: (reduce(reduce(cell_cast(join(cell_cast(cell_cast(map(reduce(rename(attribute(ids), (d0, d1), (c, d)), sum, c), f(a)(if(a >= 0, min(a, 3), if(a >= -3, a + 3, 3)))), float), double), tensor(c[3]):[0, 1, 2], f(a,b)((floor(fabs(a)) == b) * (a > -1))), float) * constant(model_lookup_weights), sum, c), sum, d) / 2) * tensor<float>(d0[1])(1)
    }
}
