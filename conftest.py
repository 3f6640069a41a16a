pytest_plugins = ["fixtures.introspection.rungs", "fixtures.explainer.organisms"]
