//! `config show`, `set` and `unset`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use wa_common::error::quoted;
use wa_common::permissions::{self, Level, Permissions};
use wa_common::settings::edit;
use wa_common::settings::proxy::without_password;
use wa_common::{Error, ProfileName, Reason, Result, Settings};
use wa_proto::v1::{
    Missing, Notes, SetSettingRequest, Setting, SettingAnswer, SettingSource, SettingsAnswer,
    SettingsReport, UnsetSettingRequest,
};

use super::Reply;
use crate::job::{Job, input};
use crate::reference;

pub async fn show(job: &Job) -> Result<Reply> {
    let file = job.paths().settings_file();
    let profile = job.profile.as_ref().map(ProfileName::to_string);
    let (settings, notes) = survey(&file, job.profile.as_ref())?;
    let item = SettingsReport { file: file.display().to_string(), profile, settings };
    Reply::of(&SettingsAnswer { item: Some(item), notes: Some(notes) })
}

pub async fn set(job: &Job) -> Result<Reply> {
    let SetSettingRequest { key, mut value, defaults, .. } = job.request()?;
    // A password on the command line would show in `ps` and in the shell's history.
    if key == "proxy"
        && value == "-"
        && job.console.has_streams()
        && let Some(arg) = job.command.arg("value")
    {
        value = input::read(job, arg).await?;
    }
    let section = section(job, defaults)?;
    let review = |before: &str, after: &str| review(job, section, before, after);
    edit::set(&job.paths().settings_file(), section, &key, &value, &review)?;
    outcome(job, section, key)
}

pub async fn unset(job: &Job) -> Result<Reply> {
    let UnsetSettingRequest { key, defaults, .. } = job.request()?;
    let section = section(job, defaults)?;
    let is_setting = values(&Settings::default(), None).iter().any(|(known, _)| *known == key)
        || key.strip_prefix("permissions.").is_some_and(permissions::is_key);
    let review = |before: &str, after: &str| review(job, section, before, after);
    if !edit::unset(&job.paths().settings_file(), section, &key, &review)? && !is_setting {
        let key = without_password(&key);
        let name = section.map_or("defaults".to_owned(), |name| format!("profiles.{name}"));
        let message = format!(
            "{} is no setting, and does not stand under [{name}]. `wa config show` lists the settings.",
            quoted(&key)
        );
        return Err(Error::new(Reason::InvalidValue, message).detail("key", key));
    }
    outcome(job, section, key)
}

/// The profile whose section is changed, or `None` for `[defaults]`.
fn section(job: &Job, wants_defaults: bool) -> Result<Option<&ProfileName>> {
    let section = job.profile.as_ref().filter(|_| !wants_defaults);
    let lock = &job.call.profile_lock;
    if section.is_none() && !lock.is_empty() {
        let message = format!(
            "WA_PROFILE_LOCK allows only the profile {}, and [defaults] applies to all. Name that profile.",
            quoted(lock)
        );
        return Err(Error::new(Reason::ProfileLocked, message).detail("profile_lock", lock));
    }
    Ok(section)
}

/// A change to the defaults needs the permission of each profile that it loosens.
fn review(job: &Job, section: Option<&ProfileName>, before: &str, after: &str) -> Result<()> {
    if section.is_some() {
        return Ok(());
    }
    let file = job.paths().settings_file();
    let before = Settings::salvage(before, &file)?.0;
    let after = Settings::salvage(after, &file)?.0;
    for profile in before.profiles().chain(job.paths().profiles()) {
        let name = Some(profile.as_str());
        if !after.of(name).loosens(before.of(name)) {
            continue;
        }
        let permitted = permissions::permit(job.command, Some(&profile), &job.call, &before)
            .and_then(|decision| {
                decision.confirm(job.command, &job.call, &format!(" for {profile}"))
            });
        if let Err(refusal) = permitted {
            let mut failure = refusal.detail("profile", profile.as_str()).failure().clone();
            failure.message = format!("This loosens the profile {profile}. {}", failure.message);
            return Err(failure.into());
        }
    }
    Ok(())
}

fn outcome(job: &Job, section: Option<&ProfileName>, key: String) -> Result<Reply> {
    let (settings, notes) = survey(&job.paths().settings_file(), section)?;
    let found = settings.into_iter().find(|setting| setting.key == key);
    let unset = || Setting { key, source: SettingSource::BuiltIn.into(), ..Setting::default() };
    Reply::of(&SettingAnswer { item: Some(found.unwrap_or_else(unset)), notes: Some(notes) })
}

/// The settings that the file's valid lines give, and a note on each line that is wrong.
fn survey(file: &Path, profile: Option<&ProfileName>) -> Result<(Vec<Setting>, Notes)> {
    let (settings, mistakes) = Settings::salvage(&Settings::read(file)?, file)?;
    let mut notes = Notes::default();
    for mistake in mistakes {
        let why = format!("{mistake} Writes are refused until then.");
        notes.missing.push(Missing { field: "settings".to_owned(), why, step: None });
    }
    let profile = profile.map(ProfileName::as_str);
    let setting = |(key, value): (String, Value)| {
        let origin = settings.origin(profile, &key);
        let source = match origin {
            None => SettingSource::BuiltIn,
            Some(set) if set.profile.is_none() => SettingSource::Defaults,
            Some(_) => SettingSource::Profile,
        };
        let line = origin.and_then(|set| set.line.try_into().ok());
        Setting { key, value: Some(value.into()), source: source.into(), line }
    };
    Ok((values(&settings, profile).into_iter().map(setting).collect(), notes))
}

fn values(settings: &Settings, profile: Option<&str>) -> Vec<(String, Value)> {
    let own = settings.of(profile);
    let mut values: Vec<_> =
        own.shown().into_iter().map(|(key, value)| (key.to_owned(), value)).collect();

    // The built-in questions show too, unless a key of the file overrides them.
    let asking =
        reference::listed().filter(|it| Permissions::default().decide(it).level == Level::Ask);
    let decided = asking.map(|command| own.permissions.decide(command));
    let mut levels: BTreeMap<_, _> =
        decided.map(|decision| (decision.key, decision.level)).collect();
    levels.entry(permissions::EVERYTHING.to_owned()).or_insert(Level::Allow);
    levels.extend(own.permissions.0.clone());
    values.extend(
        levels.into_iter().map(|(key, level)| (format!("permissions.{key}"), level.name().into())),
    );
    values
}
