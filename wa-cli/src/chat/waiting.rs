//! The outbox, and the drafts and gates that wait for the owner.

use ratatui::style::Stylize;
use ratatui::text::Line;
use serde_json::{Map, Value, json};
use wa_common::Result;
use wa_proto::rpc;
use wa_proto::v1::{
    Gate, ListScopesRequest, OutboxMessage, Outcome, PageRequest, ScopeState, ScopeSummary,
    ShowScopeRequest,
};

use super::app::{App, Refresh, page};
use super::dialog::{Choice, Dialog, Entry, Picker};
use super::link::Order;
use crate::views::one_line;

const MOST: u32 = 1000;

#[derive(Default)]
pub struct Waiting {
    pub outbox: Vec<OutboxMessage>,
    scopes: Vec<ScopeSummary>,
    pub refresh: Refresh,
}

impl Waiting {
    fn drafts(&self) -> impl Iterator<Item = &OutboxMessage> {
        self.outbox.iter().filter(|entry| entry.state() == Outcome::Draft)
    }

    pub fn count(&self) -> usize {
        self.drafts().count() + self.scopes.iter().map(|scope| scope.gates.len()).sum::<usize>()
    }
}

impl App {
    pub fn refresh_waiting(&mut self) {
        if !self.waiting.refresh.begins() {
            return;
        }
        self.settle_unknown();
        let outbox =
            self.link.read(rpc::OutboxList, PageRequest { paging: page(MOST), call: None });
        let state = ScopeState::Waiting.into();
        let scopes = self.link.read(
            rpc::WorkflowsList,
            ListScopesRequest { paging: page(MOST), state, ..Default::default() },
        );
        // Either may be denied, and is then not shown.
        self.after(futures::future::join(outbox, scopes), |app, (outbox, scopes)| {
            app.waiting.refresh.end();
            app.waiting.outbox = outbox.map(|list| list.items).unwrap_or_default();
            app.waiting.scopes = scopes.map(|list| list.items).unwrap_or_default();
        });
    }

    pub fn show_waiting(&mut self) {
        let mut entries = Vec::new();
        for draft in self.waiting.drafts() {
            let label = Line::from(vec![
                format!("Draft to {}", one_line(&draft.chat_title)).bold(),
                format!("  {}", one_line(draft.text())).into(),
            ]);
            let draft = draft.clone();
            entries.push(Entry::new(label, move |app| app.judge_draft(&draft)));
        }
        for scope in &self.waiting.scopes {
            for gate in &scope.gates {
                let label = Line::from(vec![
                    format!("Gate {}", one_line(gate)).bold(),
                    format!("  {} · {}", one_line(&scope.workflow), one_line(&scope.id)).into(),
                ]);
                let (scope, gate) = (scope.id.clone(), gate.clone());
                entries
                    .push(Entry::new(label, move |app| app.open_gate(scope.clone(), gate.clone())));
            }
        }
        if entries.is_empty() {
            return self.tell("No draft and no gate waits for you.");
        }
        self.dialog = Some(Dialog::Picker(Picker::fuzzy("Waiting for you", entries)));
    }

    /// The whole of it is shown, as it was typed.
    pub fn judge_draft(&mut self, draft: &OutboxMessage) {
        let mut parts = vec![format!("To {} ({})", one_line(&draft.chat_title), draft.chat_id)];
        parts.extend(draft.grant.iter().map(|grant| format!("From the grant {grant}")));
        parts.extend(draft.send_at.iter().map(|at| format!("At {}", at.timestamp())));
        parts.extend(draft.reply_to_id.iter().map(|id| format!("As a reply to {}", one_line(id))));
        parts.extend(draft.filename.iter().map(|name| format!("With the file {}", one_line(name))));
        parts.extend(draft.location.iter().map(|place| format!("With the place {place}")));
        parts.extend(draft.contacts.iter().map(|number| format!("With the card of {number}")));
        let id = json!({ "id": draft.operation_id });
        let approve = Order::new(rpc::OutboxApprove, id.clone()).confirmed();
        let reject = Order::new(rpc::OutboxReject, id).confirmed();
        let choices = vec![
            Choice::new('y', "send it", |app| app.order(approve, "The draft is on its way.")),
            Choice::new('n', "refuse it", |app| app.order(reject, "The draft is refused.")),
        ];
        self.dialog =
            Some(Dialog::question(format!("{}\n\n{}", parts.join("\n"), draft.text()), choices));
    }

    fn open_gate(&mut self, scope: String, name: String) {
        let request = ShowScopeRequest { id: Some(scope.clone()), ..Default::default() };
        self.on_success(self.link.read(rpc::WorkflowsShow, request), move |app, answer| {
            let mut gates = answer.item.unwrap_or_default().gates.into_iter();
            match gates.find(|gate| gate.name == name && !gate.answered) {
                Some(gate) if gate.missing_fields.is_empty() => {
                    let question = gate.question.clone();
                    app.ask(Dialog::yes_or_no(question, |app| {
                        app.ask_fields(scope, gate, Map::new())
                    }));
                }
                Some(gate) => app.ask_fields(scope, gate, Map::new()),
                None => app.tell("That gate has its answer already."),
            }
        });
    }

    /// Asks for each field that the gate lacks, and then answers it.
    fn ask_fields(&mut self, scope: String, mut gate: Gate, given: Map<String, Value>) {
        if gate.missing_fields.is_empty() {
            return self.answer_gate(&scope, &gate, given);
        }
        let field = gate.missing_fields.remove(0);
        let schema = gate.schema.as_ref().and_then(|it| it.value().ok()).unwrap_or_default();
        let kind =
            schema["properties"][&field.name]["type"].as_str().unwrap_or_default().to_owned();
        let question = format!("{}\n\n{}: {}", gate.question, field.name, field.takes);
        let go_on = move |app: &mut App, value: Value| {
            let mut given = given.clone();
            given.insert(field.name.clone(), value);
            app.ask_fields(scope.clone(), gate.clone(), given);
        };
        self.ask(if kind == "boolean" {
            let refuse = go_on.clone();
            let yes = Choice::new('y', "yes", move |app| go_on(app, true.into()));
            let no = Choice::new('n', "no", move |app| refuse(app, false.into()));
            Dialog::question(question, vec![yes, no])
        } else {
            Dialog::prompt(question, move |app, text| {
                let json = if kind == "string" { None } else { serde_json::from_str(&text).ok() };
                go_on(app, json.unwrap_or(text.into()));
            })
        });
    }

    fn answer_gate(&mut self, scope: &str, gate: &Gate, given: Map<String, Value>) {
        let arguments =
            json!({ "id": scope, "gate": gate.name, "input": Value::from(given).to_string() });
        let order = Order::new(rpc::WorkflowsAnswer, arguments).confirmed();
        self.after(self.link.perform(order), |app, outcome: Result<Value>| match outcome {
            Ok(envelope) if envelope["item"]["answered"] == true => {
                let next = envelope["next"][0]["command"]
                    .as_str()
                    .map(|command| format!(" To go on: {command}"));
                app.tell(format!("The gate has its answer.{}", next.unwrap_or_default()));
            }
            Ok(envelope) => {
                app.complain(format!("The gate still waits: {}", envelope["item"]["problems"]))
            }
            Err(error) => app.complain(error.message()),
        });
    }
}
