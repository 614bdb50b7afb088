//! The names that both sides handle: profiles, operations and runs.

use std::fmt;

use jiff::Timestamp;
use wa_proto::COMMANDS;

use crate::error::{Error, Result, quoted};
use crate::reason::Reason;

/// Declares a string type that prints as its text.
#[macro_export]
macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id! {
    /// A profile's name. It is safe to use as a folder's name.
    ProfileName
}

impl ProfileName {
    pub fn parse(name: &str) -> Result<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        if starts_well && name.len() <= 64 && name.chars().all(is_allowed) {
            return Ok(Self(name.to_owned()));
        }
        Err(invalid_profile(
            name,
            "use up to 64 letters, digits, `.`, `-` and `_`, and start with a letter or digit",
        ))
    }

    /// Refuses a name that a new profile may not take. A profile that exists keeps its name when
    /// a later release adds a command of that name.
    pub fn check_new(&self) -> Result<()> {
        let is_command = |path: &str| path.split(' ').next() == Some(self.as_str());
        if self.0 == "help" || COMMANDS.iter().any(|command| is_command(command.path)) {
            return Err(invalid_profile(&self.0, "it is a command, so choose another name"));
        }
        Ok(())
    }
}

fn invalid_profile(name: &str, rule: impl fmt::Display) -> Error {
    Error::new(Reason::ProfileInvalid, format!("{} cannot name a profile: {rule}.", quoted(name)))
}

text_id! {
    /// The caller's name for one write.
    OperationId
}

impl OperationId {
    pub const MAX_BYTES: usize = 128;

    pub fn parse(id: &str) -> Result<Self> {
        if !id.is_empty() && id.len() <= Self::MAX_BYTES && !id.contains(char::is_control) {
            return Ok(Self(id.to_owned()));
        }
        let message = format!(
            "--operation-id must be 1 to {} bytes without control characters, and {} is not.",
            Self::MAX_BYTES,
            quoted(id)
        );
        Err(Error::new(Reason::InvalidValue, message))
    }

    pub fn generate() -> Self {
        Self(format!("op-{}", hex::encode(rand::random::<[u8; 10]>())))
    }
}

text_id! {
    /// Names one run of a command. Ids sort by the time when their runs began.
    RunId
}

impl RunId {
    pub fn generate(now: Timestamp) -> Self {
        Self(format!("{}-{:08x}", Self::prefix(now), rand::random::<u32>()))
    }

    /// What the id of a run that began at `time` starts with.
    pub fn prefix(time: Timestamp) -> String {
        format!("{:014x}", time.as_microsecond().max(0))
    }
}
