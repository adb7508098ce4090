add_component(opt USES expr eval)
