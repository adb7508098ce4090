add_component(api USES verify ops opt emit)
