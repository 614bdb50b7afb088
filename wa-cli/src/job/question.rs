//! The question that a command at the permission level `ask` needs answered.

use serde_json::Value;
use wa_common::error::shorten;
use wa_common::settings::proxy;
use wa_common::{Error, Reason, Result};
use wa_proto::table::Arguments;
use wa_proto::v1::Call;
use wa_proto::{Command, Rpc, rpc};

pub struct Question {
    pub text: String,
    permission: Option<Value>,
    is_dangerous: bool,
    /// The workflow scope whose step asks.
    scope: Option<Value>,
}

impl Question {
    /// The question in a refusal, if a yes would lift that.
    pub fn of(refusal: &Error) -> Option<Self> {
        let mut details = refusal.is(Reason::ConfirmationRequired).then(|| refusal.details())?;
        Some(Self {
            text: details.get("question")?.as_str()?.to_owned(),
            is_dangerous: details.get("flag").is_some_and(|flag| flag == "--allow-dangerous"),
            permission: details.remove("permission"),
            scope: details.remove("id"),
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
        let walks = [rpc::WorkflowsRun::command().path, rpc::WorkflowsResume::command().path];
        if let Some(id) = self.scope.clone().filter(|_| walks.contains(&command.path)) {
            *command = rpc::WorkflowsResume::command();
            arguments.retain(|name, _| name == "wait");
            arguments.extend([("id".to_owned(), id), ("retry_epilogue".to_owned(), true.into())]);
        }
    }

    /// Puts a yes into the call, and makes a no the error.
    pub fn settle(self, is_yes: bool, call: &mut Call) -> Result<()> {
        if !is_yes {
            return Err(self.refusal("The answer was no, so nothing was done."));
        }
        call.yes = true;
        call.allow_dangerous |= self.is_dangerous;
        Ok(())
    }

    pub fn refusal(self, message: &str) -> Error {
        Error::new(Reason::ConfirmationRequired, message).detail("permission", self.permission)
    }
}
