add_component(partition USES graph)
