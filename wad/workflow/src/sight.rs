//! Keeps a scope from being a way to messages for a caller who is denied them.
//!
//! A scope notes the commands through which messages came into it. A template can copy a result
//! anywhere, so such a caller sees nothing that is a result or may have been made from one.

use wa_common::grant::GrantRules;
use wa_common::permissions::{self, Level, Permissions};
use wa_common::{Error, Reason, Result, details};
use wa_proto::v1::{Call, Effect, Failure};
use wa_proto::{COMMANDS, Command, Rpc, rpc};

use super::definition::{Action, ActionKind, EPILOGUE};
use super::scope::Scope;
use super::template;

pub const WITHHELD: &str = "[Withheld, since it may hold the text of messages.]";

/// What one caller may see.
#[derive(Default)]
pub struct Sight {
    /// The commands with the text of messages in their answer that the caller is denied.
    denied: Vec<&'static str>,
    /// A program runs under the profile's permissions, without its caller's own limits.
    are_programs_denied: bool,
}

/// The command that stands for reading messages in any way.
fn reading() -> &'static Command {
    rpc::MessagesList::command()
}

/// A write to a message answers with that message.
fn gives_text(command: &Command) -> bool {
    command.has(Effect::ShowsMessages) || command.is_beside(rpc::MessagesList)
}

impl Sight {
    pub fn of(of_profile: &Permissions, grant: Option<&GrantRules>, call: &Call) -> Self {
        let is_denied = |command: &Command| {
            let decision = permissions::decide(command, of_profile, call);
            let of_grant = grant.and_then(|grant| grant.permissions.applying(command));
            !decision.is_ok_and(|decision| decision.level != Level::Deny)
                || of_grant.is_some_and(|decision| decision.level == Level::Deny)
        };
        let denied = COMMANDS.iter().filter(|command| gives_text(command) && is_denied(command));
        Self {
            denied: denied.map(|command| command.path).collect(),
            are_programs_denied: of_profile.decide(reading()).level == Level::Deny,
        }
    }

    fn reads_messages(&self) -> bool {
        !self.denied.contains(&reading().path)
    }

    /// Whether the scope may hold text that the caller has no other way to.
    pub fn withholds(&self, scope: &Scope) -> bool {
        !self.reads_messages() && self.denied.iter().any(|path| scope.read_through.contains(*path))
    }

    /// Whether the caller may not see the result of this action, whatever else its scope holds.
    pub fn withholds_result(&self, action: &Action) -> bool {
        matches!(action.kind, ActionKind::Run { command, .. }
            if command.has(Effect::ShowsMessages) && self.denied.contains(&command.path))
    }

    /// Notes that the caller runs an action in the scope.
    pub fn note(&self, scope: &mut Scope, action: &Action) {
        let (command, is_denied) = match action.kind {
            ActionKind::Run { command, .. } => (command, self.denied.contains(&command.path)),
            ActionKind::Exec { .. } => (reading(), self.are_programs_denied),
        };
        if gives_text(command) && !is_denied {
            scope.read_through.insert(command.path.to_owned());
        }
    }

    /// Refuses to hand the caller what one of these templates gives, if that may be withheld text.
    pub fn permit<'a>(
        &self,
        scope: &Scope,
        templates: impl IntoIterator<Item = &'a serde_json::Value>,
    ) -> Result<()> {
        if !self.withholds(scope) || !templates.into_iter().any(reads_results) {
            return Ok(());
        }
        let message = "Its arguments may hold the text of messages, which this caller is denied. \
                       Someone who may read messages can run it.";
        let error = Error::new(Reason::PermissionDenied, message);
        Err(error
            .with(details::PERMISSION, reading().resource())
            .detail("level", Level::Deny.name()))
    }

    /// A failure from the scope. Its words can quote the arguments of its step.
    pub fn failure(&self, scope: &Scope, failure: &Failure) -> Failure {
        let error = Error::from(failure.clone());
        let is_of_guard = error.is_any(Reason::FROM_GUARDS) && !error.is(Reason::FileDenied);
        if is_of_guard || !self.withholds(scope) {
            return failure.clone();
        }
        Failure {
            message: WITHHELD.to_owned(),
            details: Some(serde_json::json!({}).into()),
            causes: Vec::new(),
            ..failure.clone()
        }
    }
}

/// Notes that a message has answered the gate of this step, unless it only picked among choices.
pub fn note_message(scope: &mut Scope, step: &str) {
    let Some(gate) = scope.step(step).and_then(|step| step.gate.as_ref()) else { return };
    let is_choice = |(field, value): (&String, &serde_json::Value)| {
        let declared = &gate.schema.0["properties"][field];
        value.is_boolean() || declared["enum"].is_array() || declared["default"] == *value
    };
    let fields = gate.answer.as_ref().unwrap_or(&gate.draft);
    if !fields.iter().all(is_choice) {
        scope.read_through.insert(reading().path.to_owned());
    }
}

pub fn reads_results(template: &serde_json::Value) -> bool {
    template::mentions(template, "nodes") || template::mentions(template, EPILOGUE)
}
