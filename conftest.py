pytest_plugins = [
    "fixtures.introspection.rungs",
    "fixtures.authority.subjects",
    "fixtures.explainer.organisms",
]
