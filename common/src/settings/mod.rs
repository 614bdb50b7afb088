//! Reads the settings file: `[defaults]`, and `[profiles.NAME]` on top of it.

pub mod edit;
mod file;
mod keep_files;
mod keys;
pub mod proxy;
pub mod speech;
pub mod values;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::{fs, io};

pub use file::SettingsFile;
pub use keep_files::KeepFiles;
pub use keys::{Endpoint, ProfileSettings, Server};
use toml_edit::{Document, Item, TableLike};

use crate::details;
use crate::error::{Error, Result, shorten};
use crate::ids::ProfileName;
use crate::reason::Reason;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// A file with more wrong lines than this is not a settings file.
const MAX_MISTAKES: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    defaults: ProfileSettings,
    profiles: BTreeMap<String, ProfileSettings>,
    assignments: Vec<Assignment>,
}

/// One key that the file sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// `None` under `[defaults]`.
    pub profile: Option<String>,
    /// Dotted, however the file nests it.
    pub key: String,
    pub line: usize,
}

impl Settings {
    /// The settings in `file`; the built-in ones if there is no such file.
    pub fn load(file: &Path) -> Result<Self> {
        Self::parse(&Self::read(file)?, file)
    }

    /// The text of `file`; empty if there is no such file.
    pub fn read(file: &Path) -> Result<String> {
        let read = fs::metadata(file).and_then(|metadata| match metadata.len() {
            ..=MAX_FILE_BYTES => fs::read_to_string(file),
            _ => Err(io::Error::other("it is larger than 1 MiB")),
        });
        match read {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => read.map_err(|cause| {
                let message = format!(
                    "{} cannot be read: {cause}. It must be a readable UTF-8 text file.",
                    file.display()
                );
                Error::new(Reason::ConfigInvalid, message).detail("file", file.to_string_lossy())
            }),
        }
    }

    /// Reads `text`; `file` is only named in errors.
    pub fn parse(text: &str, file: &Path) -> Result<Self> {
        let source = SettingsText { text, file };
        let document = Document::parse(text).map_err(|cause| {
            let line = source.line(cause.span());
            let written = text.lines().nth(line - 1).unwrap_or_default();
            let key = written.split('=').next().unwrap_or_default().trim();
            source.error(line, key, &format!("is not valid TOML: {}", cause.message().trim()))
        })?;
        let root = document.as_table();
        if let Some((key, _)) = root.iter().find(|(key, _)| !["defaults", "profiles"].contains(key))
        {
            return Err(source.at(root, key, "must stand under [defaults] or [profiles.NAME]"));
        }

        let mut settings = Self::default();
        let mut defaults = ProfileSettings::default();
        if let Some(table) = source.table(root, "defaults")? {
            settings.apply(&source, table, "", None, &mut defaults)?;
        }
        if let Some(profiles) = source.table(root, "profiles")? {
            for (name, _) in profiles.iter() {
                let table = source.table(profiles, name)?;
                let table = table.filter(|_| ProfileName::parse(name).is_ok());
                let table =
                    table.ok_or_else(|| source.at(profiles, name, "cannot name a profile"))?;
                let mut own = defaults.clone();
                settings.apply(&source, table, "", Some(name), &mut own)?;
                settings.profiles.insert(name.to_owned(), own);
            }
        }
        settings.defaults = defaults;
        Ok(settings)
    }

    /// What the valid lines of `text` say, and the mistake in each other line.
    pub fn salvage(text: &str, file: &Path) -> Result<(Self, Vec<Error>)> {
        let mut lines: Vec<_> = text.lines().collect();
        let mut mistakes = Vec::new();
        loop {
            let mistake = match Self::parse(&lines.join("\n"), file) {
                Ok(settings) => return Ok((settings, mistakes)),
                Err(mistake) => mistake,
            };
            let index = mistake.get(details::LINE).and_then(|line| line.checked_sub(1));
            match index.and_then(|index| lines.get_mut(index)) {
                Some(wrong) if mistakes.len() < MAX_MISTAKES && !wrong.is_empty() => *wrong = "",
                _ => return Self::parse(text, file).and(Err(mistake)),
            }
            mistakes.push(mistake);
        }
    }

    fn apply(
        &mut self,
        source: &SettingsText<'_>,
        table: &dyn TableLike,
        prefix: &str,
        profile: Option<&str>,
        target: &mut ProfileSettings,
    ) -> Result<()> {
        for (name, item) in table.iter() {
            let key = format!("{prefix}{name}");
            let line = source.line(table.key(name).and_then(|key| key.span()));
            match (item.as_table_like(), item) {
                (Some(inner), _) => {
                    self.apply(source, inner, &format!("{key}."), profile, target)?
                }
                (None, Item::Value(value)) => {
                    target
                        .set(&key, value)
                        .map_err(|problem| source.error(line, &key, &problem))?;
                    let profile = profile.map(str::to_owned);
                    self.assignments.push(Assignment { profile, key, line });
                }
                (None, _) => return Err(source.error(line, &key, "takes single brackets")),
            }
        }
        Ok(())
    }

    /// What applies to a profile, or to a command without one.
    pub fn of(&self, profile: Option<&str>) -> &ProfileSettings {
        profile.and_then(|name| self.profiles.get(name)).unwrap_or(&self.defaults)
    }

    /// The profiles that have a section.
    pub fn profiles(&self) -> impl Iterator<Item = ProfileName> {
        self.profiles.keys().filter_map(|name| ProfileName::parse(name).ok())
    }

    fn has_password(&self) -> bool {
        let sections = self.profiles.values().chain([&self.defaults]);
        sections.filter_map(|it| it.endpoint.proxy.as_ref()).any(|proxy| proxy.login.is_some())
    }

    /// The line that decides `key` for a profile; `None` where the built-in value applies.
    pub fn origin(&self, profile: Option<&str>, key: &str) -> Option<&Assignment> {
        let under = |section: Option<&str>| {
            self.assignments.iter().rfind(|set| set.key == key && set.profile.as_deref() == section)
        };
        under(profile).or_else(|| under(None))
    }
}

/// The file's text, for errors that name a line.
struct SettingsText<'a> {
    text: &'a str,
    file: &'a Path,
}

impl SettingsText<'_> {
    fn line(&self, span: Option<Range<usize>>) -> usize {
        let before = self.text.bytes().take(span.map_or(0, |span| span.start));
        before.filter(|&byte| byte == b'\n').count() + 1
    }

    fn table<'t>(&self, parent: &'t dyn TableLike, key: &str) -> Result<Option<&'t dyn TableLike>> {
        let as_table = |item: &'t Item| {
            item.as_table_like().ok_or_else(|| self.at(parent, key, "must be a table of settings"))
        };
        parent.get(key).map(as_table).transpose()
    }

    fn at(&self, table: &dyn TableLike, key: &str, problem: &str) -> Error {
        self.error(self.line(table.key(key).and_then(|key| key.span())), key, problem)
    }

    fn error(&self, line: usize, key: &str, problem: &str) -> Error {
        let key = shorten(&proxy::without_password(key), 80);
        let message =
            format!("{}, line {line}: `{key}` {problem}. Fix that line.", self.file.display());
        Error::new(Reason::ConfigInvalid, message)
            .detail("file", self.file.to_string_lossy())
            .with(details::LINE, line)
            .detail("key", key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permissions::Level;

    const FILE: &str = "[defaults]\nsends_per_hour = 5\npermissions.messages.send = \"ask\"\n\n\
                        [profiles.work]\nsends_per_hour = 7\npermissions.\"chats.list\" = \"deny\"\n";

    fn parse(text: &str) -> Result<Settings> {
        Settings::parse(text, Path::new("config.toml"))
    }

    #[test]
    fn a_profile_builds_on_the_defaults() {
        let settings = parse(FILE).unwrap();
        let work = settings.of(Some("work"));
        assert_eq!((work.sends_per_hour, work.requests_per_minute), (7, 60));
        assert_eq!(work.permissions.0["messages.send"], Level::Ask);
        assert_eq!(work.permissions.0["chats.list"], Level::Deny);
        assert_eq!(settings.of(Some("other")).sends_per_hour, 5);
        assert_eq!(settings.origin(Some("work"), "sends_per_hour").unwrap().line, 6);
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let windows = parse(&format!("\u{feff}{}\r\n", FILE.replace('\n', "\r\n"))).unwrap();
        let clean = parse(FILE).unwrap();
        assert_eq!((windows.profiles, windows.assignments), (clean.profiles, clean.assignments));
    }

    #[test]
    fn a_mistake_is_named_by_line_and_key() {
        for (text, line, key) in [
            ("[defaults]\n\nsends_per_huor = 5", 3, "sends_per_huor"),
            ("[defaults]\nsends_per_hour = -1", 2, "sends_per_hour"),
            ("[defaults]\nsends_per_hour = five", 2, "sends_per_hour"),
            ("sends_per_hour = 5", 1, "sends_per_hour"),
            ("[profiles.a.permissions]\nmesages = \"deny\"", 2, "permissions.mesages"),
            ("[profiles.a]\npermissions.messages = \"no\"", 2, "permissions.messages"),
            ("[profiles.a]\nendpoint = \"wss://example.com\"", 2, "endpoint"),
        ] {
            let details = parse(text).unwrap_err().details();
            assert_eq!((&details["line"], &details["key"]), (&line.into(), &key.into()), "{text}");
        }
    }
}
