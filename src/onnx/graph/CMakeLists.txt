add_component(graph USES load builder)
