add_component(ops USES graph)
