//! Who may run what: permission levels, the profile lock, and the question before a write.

use std::collections::BTreeMap;
use std::fmt;

use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Effect};
use wa_proto::{COMMANDS, Command, rpc};

use crate::details::{self, Consent};
use crate::error::{Error, Result, quoted};
use crate::ids::ProfileName;
use crate::reason::Reason;
use crate::settings::Settings;

/// The key that is a prefix of every command.
pub const EVERYTHING: &str = "*";

/// How much a key allows, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Deny,
    Readonly,
    Ask,
    Allow,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Deny, Self::Readonly, Self::Ask, Self::Allow];

    pub fn name(self) -> &'static str {
        ["deny", "readonly", "ask", "allow"][self as usize]
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.name() == name)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Whether `key` is a command's dotted path, or a prefix of one.
pub fn is_key(key: &str) -> bool {
    COMMANDS.iter().any(|command| covers(key, &command.key()))
}

pub(crate) fn covers(key: &str, path: &str) -> bool {
    key == EVERYTHING
        || path.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Levels by key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Permissions(pub BTreeMap<String, Level>);

/// The level that applies to a command, and the key that set it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub key: String,
    pub level: Level,
}

impl Permissions {
    /// Reads a caller's `KEY=LEVEL` limit.
    pub fn parse_limit(limit: &str) -> Result<(String, Level)> {
        let parsed = limit.split_once('=').filter(|(key, _)| is_key(key));
        parsed.and_then(|(key, level)| Some((key.to_owned(), Level::parse(level)?))).ok_or_else(
            || {
                let message = format!(
                    "{} is no permission. Write a dotted command, `=` and deny, readonly, ask or \
                 allow, as in messages.send=ask.",
                    quoted(limit)
                );
                Error::new(Reason::InvalidValue, message)
            },
        )
    }

    pub fn parse_limits(limits: &[String]) -> Result<Self> {
        limits.iter().map(|limit| Self::parse_limit(limit)).collect::<Result<_>>().map(Self)
    }

    fn longest(&self, path: &str) -> Option<Decision> {
        let fits = self.0.iter().filter(|(key, _)| covers(key, path));
        let (key, &level) = fits.max_by_key(|(key, _)| key.len())?;
        Some(Decision { key: key.clone(), level })
    }

    /// What these keys say about the command, if anything.
    pub fn applying(&self, command: &Command) -> Option<Decision> {
        // Otherwise search, the inbox or an export would be a way around a denied `messages`.
        let shows_messages =
            command.has(Effect::ShowsMessages) && !command.is_beside(rpc::MessagesList);
        let messages = shows_messages.then(|| self.0.get("messages")).flatten();
        if messages == Some(&Level::Deny) {
            return Some(Decision { key: "messages".to_owned(), level: Level::Deny });
        }
        self.longest(&command.key())
    }

    pub fn decide(&self, command: &Command) -> Decision {
        let path = command.key();
        let built_in = if command.asks || command.has(Effect::Destructive) {
            Level::Ask
        } else {
            Level::Allow
        };
        // Only a command's own key can loosen its built-in `ask`.
        let set = self.applying(command).filter(|set| set.key == path || set.level <= built_in);
        set.unwrap_or(Decision { key: path, level: built_in })
    }
}

impl Decision {
    pub fn refuses(&self, command: &Command) -> bool {
        self.level == Level::Deny || (self.level == Level::Readonly && command.changes_anything())
    }

    /// Whether the command must wait for a yes that the call does not carry.
    pub fn needs_answer(&self, command: &Command, call: &Call) -> bool {
        let answered = call.allow_dangerous || (call.yes && !command.has(Effect::Destructive));
        self.level == Level::Ask && command.changes_anything() && !answered
    }

    /// Refuses a command that needs a yes. `subject` says whom it would reach, such as " to Bob".
    pub fn confirm(&self, command: &Command, call: &Call, subject: &str) -> Result<()> {
        if !self.needs_answer(command, call) {
            return Ok(());
        }
        let consent =
            if command.has(Effect::Destructive) { Consent::AllowDangerous } else { Consent::Yes };
        let flag = consent.flag();
        let message = format!(
            "`{}`{subject} needs a yes, because the permission {} is `ask`. Add {flag} to give it.",
            command.path, self.key
        );
        Err(Error::new(Reason::ConfirmationRequired, message)
            .with(details::PERMISSION, &self.key)
            .with(details::CONSENT, consent)
            .with(details::QUESTION, format!("Run `{}`{subject}?", command.path)))
    }
}

/// The stricter of what a profile's permissions and the caller's own limits say.
pub fn decide(command: &Command, of_profile: &Permissions, call: &Call) -> Result<Decision> {
    let own = of_profile.decide(command);
    let limit = Permissions::parse_limits(&call.permissions)?.applying(command);
    Ok(limit.filter(|limit| limit.level < own.level).unwrap_or(own))
}

/// Refuses an agent the arguments that are the owner's only, and that the daemon would act on.
pub fn permit_arguments(command: &Command, arguments: &Arguments, call: &Call) -> Result<()> {
    for arg in command.args.iter().filter(|arg| arg.owner_only && !arg.client) {
        if call.agent && arguments.contains_key(arg.field.name) {
            return Err(owners_only(command, &format!(" {}", arg.label())));
        }
    }
    Ok(())
}

fn owners_only(command: &Command, argument: &str) -> Error {
    let message = format!(
        "`{}{argument}` is for the account's owner alone, who can run it at a terminal without \
         WA_TOKEN.",
        command.path
    );
    Error::new(Reason::PermissionDenied, message).with(details::PERMISSION, command.key())
}

/// Checks the profile lock, the profile's permissions and the caller's own limits.
pub fn permit(
    command: &Command,
    profile: Option<&ProfileName>,
    call: &Call,
    settings: &Settings,
) -> Result<Decision> {
    let locked = Some(call.profile_lock.as_str()).filter(|lock| !lock.is_empty());
    if let (Some(lock), Some(profile)) = (locked, profile)
        && lock != profile.as_str()
    {
        let message = format!(
            "WA_PROFILE_LOCK allows only the profile {}, not {profile}. Use that profile.",
            quoted(lock)
        );
        return Err(Error::new(Reason::ProfileLocked, message).detail("profile_lock", lock));
    }

    if call.agent && command.owner_only {
        return Err(owners_only(command, ""));
    }

    let begun = command.continues.iter().filter_map(|path| Command::by_path(path));
    if let Some(any) = begun.map(|first| permit(first, profile, call, settings)).reduce(Result::or)
    {
        // A question was put when the first command ran.
        return any.map(|decision| Decision { level: Level::Allow, ..decision });
    }

    // A locked caller stays under its profile's permissions when it names no profile.
    let governing = profile.map(ProfileName::as_str).or(locked);
    let decision = decide(command, &settings.of(governing).permissions, call)?;
    if decision.refuses(command) {
        let message = format!(
            "`{}` is refused, because the permission {} is `{}`. The account's owner can change \
             that in the settings.",
            command.path, decision.key, decision.level
        );
        return Err(Error::new(Reason::PermissionDenied, message)
            .detail("permission", &decision.key)
            .detail("level", decision.level.name()));
    }
    Ok(decision)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level(keys: &[&str], path: &str) -> Level {
        let keys = keys.iter().map(|key| Permissions::parse_limit(key).unwrap()).collect();
        Permissions(keys).decide(Command::by_path(path).unwrap()).level
    }

    #[test]
    fn the_longest_key_wins() {
        let keys = ["*=deny", "messages=readonly", "messages.send=ask"];
        assert_eq!(level(&keys, "messages send"), Level::Ask);
        assert_eq!(level(&keys, "messages list"), Level::Readonly);
        assert_eq!(level(&keys, "chats list"), Level::Deny);
    }

    #[test]
    fn only_its_own_key_loosens_a_built_in_question() {
        assert_eq!(level(&["*=allow", "session=allow"], "session end"), Level::Ask);
        assert_eq!(level(&["session.end=allow"], "session end"), Level::Allow);
    }

    #[test]
    fn denying_messages_denies_every_way_to_see_them() {
        assert_eq!(level(&["messages=deny", "inbox=allow"], "inbox"), Level::Deny);
        assert_eq!(level(&["messages=deny"], "chats list"), Level::Allow);
    }

    #[test]
    fn a_key_is_whole_words() {
        assert!(is_key("messages") && !is_key("mess") && !is_key("messages.") && !is_key(""));
    }
}
