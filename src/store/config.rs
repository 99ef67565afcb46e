//! Presets: the built-in ones, and those of the user's config file.

/// The event list of a preset.
pub fn preset_events(name: &str) -> anyhow::Result<String> {
    anyhow::bail!("preset {name} is not built yet")
}
