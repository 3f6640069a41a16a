pytest_plugins = ["fixtures.introspection.rungs"]
