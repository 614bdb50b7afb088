//! Which commands and arguments an agent gets.

use std::path::Path;

use serde_json::Value;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result, details, permissions};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Effect, PathKind};
use wa_proto::{Arg, Command};

use super::Server;
use crate::job::Files;
use crate::reference;

impl Server {
    /// What every call carries. It holds no yes, not even where `wa mcp` was given `--yes`.
    pub(super) fn call(&self) -> Call {
        let profile_lock = self.job.call.profile_lock.clone();
        Call { permissions: self.terms.permissions.clone(), profile_lock, ..Call::default() }
    }

    /// The commands that the settings allow at this moment.
    pub(super) fn offered(&self) -> Result<Vec<&'static Command>> {
        let settings = self.job.settings()?;
        let call = self.call();
        let is_allowed = |command| {
            permissions::permit(command, self.job.profile.as_ref(), &call, &settings).is_ok()
        };
        // A read that saves to a file, such as an export, has nowhere to go without a root.
        let has_roots = self.terms.files.roots().is_some_and(|roots| !roots.is_empty());
        let saves = |it: &Command| !it.changes_anything() && !is_read_only(it);
        let served = reference::listed().filter(|it| is_served(it) && (has_roots || !saves(it)));
        Ok(served.filter(|command| is_allowed(command)).collect())
    }
}

pub fn is_served(command: &Command) -> bool {
    !command.owner_only && (command.shows_limits || !command.no_profile)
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

/// A workflow can run programs, so an agent starts only those that the owner has put in their folder.
fn check_workflow_name(name: &str) -> Result<()> {
    if Path::new(name).file_stem().is_some_and(|stem| stem == name) {
        return Ok(());
    }
    let message = format!(
        "{} is a path. Give the name of a workflow in the `workflows` folder.",
        quoted(name)
    );
    Err(Error::new(Reason::FileDenied, message))
}
