"""The application: typed settings, their YAML file, and the `Site` that runs them."""
