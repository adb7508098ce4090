add_component(expr HOT USES tensor)
