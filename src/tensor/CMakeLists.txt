add_component(tensor HOT)
