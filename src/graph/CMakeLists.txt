add_component(graph USES load expr eval)
