add_component(verify USES ops opt emit)
