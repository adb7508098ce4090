add_component(emit USES expr)
