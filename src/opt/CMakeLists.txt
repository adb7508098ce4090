add_component(opt USES ir eval)
