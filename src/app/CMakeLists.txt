add_component(app USES vespa io)
