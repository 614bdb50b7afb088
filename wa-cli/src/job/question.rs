//! The question that a command at the permission level `ask` needs answered.

use serde_json::Value;
use wa_common::details::Consent;
use wa_common::error::shorten;
use wa_common::settings::proxy;
use wa_common::{Error, Reason, Result, details};
use wa_proto::table::Arguments;
use wa_proto::v1::Call;
use wa_proto::{Command, Rpc, rpc};

pub struct Question {
    pub text: String,
    permission: Option<String>,
    is_dangerous: bool,
    /// The workflow scope whose step asks.
    scope: Option<String>,
}

impl Question {
    /// The question in a refusal, if a yes would lift that.
    pub fn of(refusal: &Error) -> Option<Self> {
        if !refusal.is(Reason::ConfirmationRequired) {
            return None;
        }
        Some(Self {
            text: refusal.get(details::QUESTION)?,
            is_dangerous: refusal.get(details::CONSENT) == Some(Consent::AllowDangerous),
            permission: refusal.get(details::PERMISSION),
            scope: refusal.get(details::SCOPE_ID),
        })
    }

    /// The text with the arguments as they were understood, such as the time that `30d` means.
    pub fn spelled_out(&self, command: &Command, arguments: &Arguments) -> String {
        let mut arguments = arguments.clone();
        proxy::hide_passwords(command, &mut arguments);
        // Targets are in the text, and a workflow's step has other arguments than its walk.
        let shown = command.args.iter().filter(|arg| !arg.target && self.scope.is_none());
        let shown = shown.filter_map(|arg| match arguments.get(arg.field.name)? {
            Value::Bool(on) => on.then(|| arg.label()),
            value => Some(format!("{} {}", arg.label(), shorten(&value.to_string(), 200))),
        });
        match shown.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => self.text.clone(),
            all => format!("{} with {all}?", self.text.trim_end_matches('?')),
        }
    }

    /// Makes the repeat of a walk resume its scope. Starting anew would run its steps twice.
    pub fn redirect(&self, command: &mut &'static Command, arguments: &mut Arguments) {
        let is_walk = command.is(rpc::WorkflowsRun) || command.is(rpc::WorkflowsResume);
        if is_walk && let Some(id) = self.scope.clone() {
            *command = rpc::WorkflowsResume::command();
            arguments.retain(|name, _| name == "wait");
            arguments
                .extend([("id".to_owned(), id.into()), ("retry_epilogue".to_owned(), true.into())]);
        }
    }

    /// Puts a yes into the call, and makes a no the error.
    pub fn apply_answer(self, is_yes: bool, call: &mut Call) -> Result<()> {
        if !is_yes {
            return Err(self.refusal("The answer was no, so nothing was done."));
        }
        call.yes = true;
        call.allow_dangerous |= self.is_dangerous;
        Ok(())
    }

    pub fn refusal(self, message: &str) -> Error {
        Error::new(Reason::ConfirmationRequired, message)
            .detail(details::PERMISSION.key, self.permission)
    }
}
