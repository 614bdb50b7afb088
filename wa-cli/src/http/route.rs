//! Which path is which command, and which methods it takes.

use hyper::Method;
use wa_common::error::quoted;
use wa_common::{Error, ProfileName, Reason, Result, grant};
use wa_proto::Command;
use wa_proto::v1::{Effect, UnderGrant};

use crate::reference;

pub enum Route {
    Description,
    Mcp,
    Command(ProfileName, &'static Command),
}

impl Route {
    pub fn of(path: &str) -> Result<Self> {
        let unknown = || {
            let message = format!(
                "There is no route {}. A command is at /v1/PROFILE/RESOURCE/ACTION, and \
                 /openapi.json lists them.",
                quoted(path)
            );
            Error::new(Reason::UnknownCommand, message)
        };
        let segments: Vec<_> = path.trim_end_matches('/').split('/').skip(1).collect();
        match segments.as_slice() {
            ["openapi.json"] => Ok(Self::Description),
            ["mcp"] => Ok(Self::Mcp),
            ["v1", profile, words @ ..] => {
                let command = Command::by_path(&words.join(" ")).ok_or_else(unknown)?;
                if !is_for_grants(command) {
                    return Err(grant::whole_profile(command));
                }
                if !is_served(command) {
                    return Err(unknown());
                }
                Ok(Self::Command(ProfileName::parse(profile)?, command))
            }
            _ => Err(unknown()),
        }
    }

    pub fn methods(&self) -> &'static [Method] {
        match self {
            Self::Description => &[Method::GET],
            Self::Mcp => &[Method::POST],
            Self::Command(_, command) if is_read(command) => &[Method::GET, Method::POST],
            Self::Command(..) => &[Method::POST],
        }
    }
}

pub fn served() -> impl Iterator<Item = &'static Command> {
    reference::listed().filter(|command| is_served(command))
}

fn is_served(command: &Command) -> bool {
    !command.hidden && !command.local && is_for_grants(command)
}

fn is_for_grants(command: &Command) -> bool {
    !command.owner_only && command.under_grant != UnderGrant::Never
}

pub fn is_read(command: &Command) -> bool {
    !command.changes_anything() && !command.has(Effect::Process)
}
