//! The settings as the file has them now, so that a change applies without a restart.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::{ProfileSettings, Settings};
use crate::{ProfileName, Result, locked};

pub struct SettingsFile {
    path: PathBuf,
    /// The last text that was valid, and what it says.
    last_good: Mutex<Option<(String, Arc<Settings>)>>,
}

impl SettingsFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, last_good: Mutex::default() }
    }

    /// Reads the file, which takes microseconds, and parses it if it changed.
    pub fn current(&self) -> Result<Arc<Settings>> {
        let text = Settings::read(&self.path)?;
        let mut last_good = locked(&self.last_good);
        if let Some((_, settings)) = last_good.as_ref().filter(|(known, _)| *known == text) {
            return Ok(Arc::clone(settings));
        }
        let settings = Arc::new(Settings::parse(&text, &self.path)?);
        *last_good = Some((text, Arc::clone(&settings)));
        Ok(settings)
    }

    /// For work that goes on while the file is being fixed.
    pub fn last_good(&self) -> Result<Arc<Settings>> {
        self.current().or_else(|invalid| {
            locked(&self.last_good).as_ref().map(|(_, good)| Arc::clone(good)).ok_or(invalid)
        })
    }

    /// For a command that helps to fix the file: its last valid state, or else its valid lines.
    pub fn valid_part(&self) -> Arc<Settings> {
        if let Ok(settings) = self.last_good() {
            return settings;
        }
        match Settings::read(&self.path).and_then(|text| Settings::salvage(&text, &self.path)) {
            Ok((settings, _)) => Arc::new(settings),
            Err(_) => Arc::default(),
        }
    }

    pub fn of(&self, profile: &ProfileName) -> Result<ProfileSettings> {
        Ok(self.last_good()?.of(Some(profile.as_str())).clone())
    }
}
