pytest_plugins = ["fixtures.introspection.rungs", "fixtures.authority.subjects"]
