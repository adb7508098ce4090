rank-profile model_functions {
    constants {
        constant(model_c1) tensor<float>(d1[2],k[3]): [[0.5,1.5,2.5],[1,2,3]]
    }

    function model_y() {
        expression: reduce(reduce(cell_cast(join(cell_cast(cell_cast(map(reduce(rename(attribute(ids), d1, j), sum, d0), f(a)(if(a >= 0, min(a, 3), if(a >= -3, a + 3, 3)))), float), double), tensor(k[3]):[0, 1, 2], f(a,b)((floor(fabs(a)) == b) * (a > -1))), float), sum, j) * constant(model_c1), sum, k) * tensor<float>(d0[1])(1)
    }
}
