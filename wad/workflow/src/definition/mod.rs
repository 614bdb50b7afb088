//! A workflow as its file declares it.

mod check;
mod read;
mod source;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde_json::Value;
use wa_common::{Error, Reason, Result};
use wa_proto::Command;

use self::source::WorkflowFile;
use super::schema::{Fields, Schema, as_text};

/// Where a path through the graph ends.
pub const END: &str = "end";
/// The name under which the epilogue is recorded.
pub const EPILOGUE: &str = "epilogue";

pub struct Definition {
    pub name: String,
    pub start: Vec<String>,
    pub input: Schema,
    pub nodes: Vec<Node>,
    pub epilogue: Option<Action>,
    /// The template of the scope's result.
    pub result: Option<Value>,
}

pub struct Node {
    pub name: String,
    pub work: Work,
    pub branches: Vec<Branch>,
    /// Where the walk goes when no branch applies.
    pub next: Vec<String>,
}

pub struct Branch {
    pub when: String,
    pub to: Vec<String>,
}

pub enum Work {
    Action(Action),
    Gate(Box<Question>),
}

pub struct Action {
    pub kind: ActionKind,
    pub timeout: Option<Duration>,
}

/// Each `Value` here may hold templates.
pub enum ActionKind {
    Run { command: &'static Command, args: Fields },
    Exec { argv: Vec<Value>, stdin: Option<Value>, repeatable: bool, allow_failure: bool },
}

pub struct Question {
    pub text: Value,
    pub schema: Schema,
    pub ask: Option<Audience>,
    pub tools: Vec<Tool>,
    /// Counted from when the walk reaches the gate.
    pub deadline: Option<Duration>,
    /// Where the walk goes then. Without it, the scope fails.
    pub on_deadline: Option<Vec<String>>,
    pub remind: Option<Duration>,
}

/// Where a question is put on WhatsApp, and who may answer it there.
pub struct Audience {
    pub chat: Value,
    pub from: Value,
}

pub struct Tool {
    pub name: String,
    pub description: Option<String>,
    pub action: Action,
    pub bind: Fields,
    /// What a caller may pass to a program.
    pub schema: Option<Schema>,
}

impl Definition {
    /// Reads a file that is about to start, and checks all of it. `file` only names it in errors.
    pub fn checked(text: &str, file: &str) -> Result<Self> {
        WorkflowFile::parse(text, file)?.interpret(|root| {
            let definition = read::definition(root)?;
            check::definition(&definition)?;
            Ok(definition)
        })
    }

    /// Reads the text that was checked when its scope started.
    pub fn stored(text: &str) -> Result<Self> {
        WorkflowFile::parse(text, "The stored workflow")?.interpret(read::definition)
    }

    /// The input of a new scope, with its defaults.
    pub fn admit(&self, given: &Fields) -> Result<Fields> {
        let verdict = self.input.judge(given)?;
        if !verdict.is_valid() {
            let message = format!("--input does not fit `{}`: {}.", self.name, verdict.describe());
            return Err(Error::new(Reason::InvalidValue, message).detail("argument", "input"));
        }
        Ok(self.input.with_defaults(given))
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name == name)
    }

    pub fn question(&self, gate: &str) -> Option<&Question> {
        match &self.node(gate)?.work {
            Work::Gate(question) => Some(question),
            Work::Action(_) => None,
        }
    }

    /// What a step does; the epilogue is a step too.
    pub fn action(&self, step: &str) -> Option<&Action> {
        match self.node(step).map(|node| &node.work) {
            Some(Work::Action(action)) => Some(action),
            _ => self.epilogue.as_ref().filter(|_| step == EPILOGUE),
        }
    }

    /// The names that some path from `node` comes to.
    pub fn after<'a>(&'a self, node: &'a Node) -> Vec<&'a str> {
        let mut found: Vec<&str> = Vec::new();
        let mut open = vec![node];
        while let Some(node) = open.pop() {
            for target in node.targets() {
                if !found.contains(&target) {
                    found.push(target);
                    open.extend(self.node(target));
                }
            }
        }
        found
    }

    /// The nodes, each before all that it leads to, and otherwise as in the file.
    pub fn in_order(&self) -> Vec<&Node> {
        let mut left: Vec<_> = self.nodes.iter().collect();
        let mut ordered = Vec::new();
        let is_led_to = |node: &Node, left: &[&Node]| {
            left.iter().any(|other| other.targets().any(|target| target == node.name))
        };
        while let Some(place) = left.iter().position(|node| !is_led_to(node, &left)) {
            ordered.push(left.remove(place));
        }
        ordered
    }
}

impl Node {
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        let branches = self.branches.iter().flat_map(|branch| &branch.to);
        branches.chain(&self.next).chain(self.on_deadline()).map(String::as_str)
    }

    pub fn on_deadline(&self) -> &[String] {
        match &self.work {
            Work::Gate(question) => question.on_deadline.as_deref().unwrap_or_default(),
            Work::Action(_) => &[],
        }
    }
}

impl Action {
    pub fn templates(&self) -> Vec<&Value> {
        match &self.kind {
            ActionKind::Run { args, .. } => args.values().collect(),
            ActionKind::Exec { argv, stdin, .. } => argv.iter().chain(stdin).collect(),
        }
    }

    /// Its command, or its program's name.
    pub fn label(&self) -> String {
        match &self.kind {
            ActionKind::Run { command, .. } => command.path.to_owned(),
            ActionKind::Exec { argv, .. } => argv.first().map(as_text).unwrap_or_default(),
        }
    }
}
