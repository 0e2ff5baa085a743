"""Settings, secret references and typed models of the YAML files."""
