//! Which commands and arguments an agent gets.

use serde_json::Value;
use wa_common::permissions::{self, Level};
use wa_common::{Error, Reason, Result, Settings, details};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Effect, Offer, PathKind};
use wa_proto::{Arg, Command, Rpc, rpc};

use super::Server;
use crate::drivers::check_workflow_name;
use crate::job::Files;
use crate::reference;

impl Server {
    /// What every call carries. It holds no yes, not even where `wa mcp` was given `--yes`.
    pub(super) fn call(&self) -> Call {
        Call {
            permissions: self.terms.permissions.clone(),
            profile_lock: self.job.call.profile_lock.clone(),
            agent: true,
            grant: self.terms.grant.clone().unwrap_or_default(),
            ..Call::default()
        }
    }

    pub(super) fn has_grant(&self) -> bool {
        self.terms.grant.is_some() || self.job.has_grant()
    }

    /// What the grant leaves to the agent, which only the daemon knows.
    pub async fn offer(&self) -> Result<Offer> {
        let mut job = self.job_for(self.plain_request(rpc::GrantsOffer::command()), None);
        // They bind the agent, and are applied on this side.
        job.call.permissions.clear();
        let ask =
            async { job.client().reach().await?.call(rpc::GrantsOffer, Default::default()).await };
        Ok(job.in_time(ask).await?.item.unwrap_or_default())
    }

    /// The commands that the settings and the grant allow at this moment.
    pub(super) async fn offered(&self) -> Result<Vec<&'static Command>> {
        let settings = self.job.settings()?;
        let offer = self.any_offer().await?;
        // A read that saves to a file, such as an export, has nowhere to go without a root.
        let has_roots = self.terms.files.roots().is_some_and(|roots| !roots.is_empty());
        let is_offered = |command: &&Command| {
            is_served(command)
                && offer.as_ref().is_none_or(|offer| names(&offer.commands, command))
                && self.permit(command, &settings, offer.as_ref()).is_ok()
                && (has_roots || !only_saves(command))
        };
        Ok(reference::listed().filter(is_offered).collect())
    }

    /// The daemon takes an export for a read, since it is this side that writes the file.
    pub(super) async fn permit_saving(&self, command: &Command) -> Result<()> {
        if !only_saves(command) {
            return Ok(());
        }
        self.permit(command, &self.job.settings()?, self.any_offer().await?.as_ref())
    }

    async fn any_offer(&self) -> Result<Option<Offer>> {
        if self.has_grant() { self.offer().await.map(Some) } else { Ok(None) }
    }

    fn permit(&self, command: &Command, settings: &Settings, offer: Option<&Offer>) -> Result<()> {
        let profile = self.job.profile.as_ref();
        let decision = permissions::permit(command, profile, &self.call(), settings)?;
        let is_readonly = decision.level == Level::Readonly
            || offer.is_some_and(|offer| names(&offer.readonly, command));
        if is_readonly && only_saves(command) {
            let message = format!(
                "`{}` saves files, and its permission is `readonly`. The account's owner can \
                 change that.",
                command.path
            );
            return Err(Error::new(Reason::PermissionDenied, message)
                .with(details::PERMISSION, command.key())
                .detail("level", Level::Readonly.name()));
        }
        Ok(())
    }
}

fn names(paths: &[String], command: &Command) -> bool {
    paths.iter().any(|path| path == command.path)
}

fn is_served(command: &Command) -> bool {
    let is_of_profile = !command.no_profile && !command.local;
    !command.owner_only && !command.hidden && (command.shows_limits || is_of_profile)
}

/// Whether it changes nothing but the files that it saves.
fn only_saves(command: &Command) -> bool {
    !command.changes_anything() && !is_read_only(command)
}

pub fn is_read_only(command: &Command) -> bool {
    !command.changes_anything()
        && !command.has(Effect::Process)
        && !command.args.iter().any(Arg::is_path)
}

pub fn is_withheld(command: &Command, argument: &str) -> bool {
    command.arg(argument).is_some_and(|arg| arg.owner_only)
}

/// Refuses what is not served, and confines each path to the roots, whatever the command's driver does.
pub fn admit(command: &Command, arguments: &mut Arguments, files: &Files) -> Result<()> {
    let withheld = arguments.keys().find(|name| is_withheld(command, name));
    if !is_served(command) || withheld.is_some() {
        let with = withheld.map(|name| format!(" with `{name}`")).unwrap_or_default();
        let message = format!(
            "`{}`{with} is not available over MCP. The account's owner can run it at a terminal.",
            command.path
        );
        return Err(
            Error::new(Reason::PermissionDenied, message).with(details::PERMISSION, command.key())
        );
    }
    let paths = || command.args.iter().filter(|arg| arg.is_path());
    let names_none = !paths().any(|arg| arguments.contains_key(arg.field.name));
    for arg in paths() {
        // Otherwise the default would be the server's working folder.
        if names_none && arg.path == PathKind::Folder {
            arguments.insert(arg.field.name.to_owned(), ".".into());
        }
        let values = match arguments.get_mut(arg.field.name) {
            Some(Value::Array(values)) => values.as_mut_slice(),
            value => value.map(std::slice::from_mut).unwrap_or_default(),
        };
        for value in values {
            let named = value.as_str().unwrap_or_default();
            match arg.path {
                PathKind::Workflow => check_workflow_name(named)?,
                _ => *value = files.permit(named)?.to_string_lossy().into(),
            }
        }
    }
    Ok(())
}
