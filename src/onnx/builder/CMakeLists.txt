add_component(builder USES ir eval)
