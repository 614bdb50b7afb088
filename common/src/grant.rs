//! Which commands a grant may run. Which chats it reaches is the archive's concern.

use wa_proto::v1::UnderGrant;
use wa_proto::{COMMANDS, Command};

use crate::details;
use crate::error::{Error, Result};
use crate::ids::ProfileName;
use crate::paths::Paths;
use crate::permissions::{Decision, Level, Permissions, covers};
use crate::reason::Reason;

const TOKEN_PREFIX: &str = "wa_";

/// A token names its profile, so that no other is asked about it.
pub fn token(profile: &ProfileName, secret: &str) -> String {
    format!("{TOKEN_PREFIX}{profile}_{secret}")
}

/// The profile that a token names, if that exists.
pub fn profile_of_token(token: &str, paths: &Paths) -> Result<ProfileName> {
    let parts = token.strip_prefix(TOKEN_PREFIX).and_then(|rest| rest.rsplit_once('_'));
    let name = parts.and_then(|(name, _)| ProfileName::parse(name).ok());
    name.filter(|name| paths.profile(name).is_dir()).ok_or_else(unknown_token)
}

pub fn unknown_token() -> Error {
    let message = "The token is not one of a grant, or its grant was revoked. The account's owner \
                   makes one with `grants create`.";
    Error::new(Reason::GrantInvalid, message)
}

/// The permissions of one grant.
pub struct GrantRules {
    pub name: String,
    pub permissions: Permissions,
}

impl GrantRules {
    /// Tightens what the profile has decided.
    pub fn permit(&self, command: &Command, of_profile: Decision) -> Result<Decision> {
        let begun = command.continues.iter().filter_map(|path| Command::by_path(path));
        if let Some(any) = begun.map(|first| self.decide(first)).reduce(Result::or) {
            return any.and(Ok(of_profile));
        }
        let own = self.decide(command)?;
        Ok(own.filter(|own| own.level < of_profile.level).unwrap_or(of_profile))
    }

    /// Whether the grant by itself would let the command run.
    pub fn allows(&self, command: &Command) -> bool {
        self.decide(command).is_ok()
    }

    fn decide(&self, command: &Command) -> Result<Option<Decision>> {
        refuse_whole_profile(command)?;
        let own = self.permissions.applying(command);
        if command.under_grant == UnderGrant::ByName && !self.names(command) {
            let message = format!(
                "`{}` reaches beyond the chats of the grant {}. The account's owner can make a \
                 grant with --permission {}=allow.",
                command.path,
                self.name,
                command.key()
            );
            let error = Error::new(Reason::PermissionDenied, message);
            return Err(error.with(details::PERMISSION, command.key()));
        }
        // `*=deny` is meant for what an agent calls, not for the front end that serves it.
        let is_front_end = command.local && command.under_grant != UnderGrant::ByName;
        if is_front_end && own.as_ref().is_none_or(|own| own.key == "*") {
            return Ok(None);
        }
        if let Some(own) = own.as_ref().filter(|own| own.refuses(command)) {
            let message = format!(
                "`{}` is refused, because the permission {} of the grant {} is `{}`. The \
                 account's owner can make another grant.",
                command.path, own.key, self.name, own.level
            );
            return Err(Error::new(Reason::PermissionDenied, message)
                .with(details::PERMISSION, &own.key)
                .detail("level", own.level.name()));
        }
        Ok(own)
    }

    /// Whether a key was meant for the command. `statuses` is, since all that it covers needs a
    /// name. `chats` is not meant for `chats join`.
    fn names(&self, command: &Command) -> bool {
        let is_narrow = |key: &str| {
            let mut covered = COMMANDS.iter().filter(|other| covers(key, &other.key()));
            covered.all(|other| other.under_grant == UnderGrant::ByName)
        };
        let mut keys = self.permissions.0.iter();
        keys.any(|(key, level)| {
            *level != Level::Deny && covers(key, &command.key()) && is_narrow(key)
        })
    }
}

/// Refuses what no grant may run.
pub fn refuse_whole_profile(command: &Command) -> Result<()> {
    if command.under_grant == UnderGrant::Never { Err(whole_profile(command)) } else { Ok(()) }
}

pub fn whole_profile(command: &Command) -> Error {
    let message = format!(
        "`{}` concerns the whole profile, so no grant may run it. The account's owner can.",
        command.path
    );
    Error::new(Reason::PermissionDenied, message).with(details::PERMISSION, command.key())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(keys: &[&str], path: &str) -> bool {
        let keys: Vec<_> = keys.iter().map(ToString::to_string).collect();
        let permissions = Permissions::parse_limits(&keys).unwrap();
        GrantRules { name: "club".to_owned(), permissions }.allows(Command::by_path(path).unwrap())
    }

    #[test]
    fn a_broad_key_opens_nothing_that_reaches_beyond_the_chats() {
        for path in ["account update", "statuses post", "chats join", "workflows exec"] {
            let broad = ["*=allow", "account=allow", "chats=allow", "workflows=allow"];
            assert!(!allows(&broad, path), "{path}");
            assert!(allows(&[&format!("{}=allow", path.replace(' ', "."))], path), "{path}");
        }
        assert!(!allows(&["store.backup=allow"], "store backup"));
    }

    #[test]
    fn a_resource_of_such_commands_can_be_named_whole() {
        assert!(allows(&["statuses=allow"], "statuses post"));
        assert!(allows(&["statuses=readonly"], "statuses list"));
        assert!(!allows(&["statuses=readonly"], "statuses post"));
        assert!(!allows(&["statuses=allow", "messages=deny"], "statuses list"));
    }
}
