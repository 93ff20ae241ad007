"""TOML presets and example tasks."""
