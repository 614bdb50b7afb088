//! Decides what a walk does next, and records what came of it. Nothing here has an effect outside
//! the scope, so a decision can be made again if the scope has changed before it is stored.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::Command;
use wa_proto::v1::{Order, ReportRequest};

use super::definition::{Action, ActionKind, Definition, EPILOGUE, Node, Question, Work};
use super::gate::Gate;
use super::schema::{Fields, as_text};
use super::scope::{Fate, Recorded, Risk, Scope, Status, Step};
use super::sight::Sight;
use super::template::Context;
use super::{limits, order, record, reply, timers};

/// What must happen outside the scope before the walk can go on.
pub enum Move {
    Run(Invocation),
    Order(Order),
    Ask(Asking),
    /// The scope is blocked, failed or at its end, and its lease is gone.
    Stop,
}

pub struct Invocation {
    pub step: String,
    pub command: &'static Command,
    pub args: Fields,
    pub operation: Option<String>,
    pub timeout: Option<Duration>,
}

pub struct Asking {
    pub step: String,
    pub chat: String,
    pub from: Vec<String>,
    pub text: String,
    pub operation: String,
}

/// The nodes that the walk has reached and not passed.
pub fn position<'a>(scope: &Scope, definition: &'a Definition) -> Vec<&'a Node> {
    let chosen = scope.steps.iter().filter_map(|step| step.chose.as_ref()).flatten();
    let mut nodes: Vec<&Node> = Vec::new();
    for node in definition.start.iter().chain(chosen).filter_map(|name| definition.node(name)) {
        let is_passed = scope.step(&node.name).is_some_and(|step| step.chose.is_some());
        if !is_passed && !nodes.iter().any(|known| known.name == node.name) {
            nodes.push(node);
        }
    }
    nodes
}

/// What templates can read. `extra` adds one name.
pub fn context(scope: &Scope, extra: Option<(&str, Value)>) -> Context {
    let result = |step: &Step| {
        let own_answer =
            step.gate.as_ref().filter(|_| step.risk.is_none()).and_then(|gate| gate.answer.clone());
        let value = step.result.as_ref().map(|result| result.value.clone());
        Some((step.name.clone(), value.or(own_answer.map(Value::Object))?))
    };
    let mut nodes: Fields = scope.steps.iter().filter_map(result).collect();
    let mut names =
        json!({"input": scope.input, "scope": {"id": scope.id, "workflow": scope.workflow}});
    for (name, value) in
        nodes.remove(EPILOGUE).map(|value| (EPILOGUE, value)).into_iter().chain(extra)
    {
        names[name] = value;
    }
    names["nodes"] = nodes.into();
    Context::new(names)
}

/// Fills the templates of one key of the file.
pub fn fill(context: &Context, key: &str, value: &Value) -> Result<Value> {
    context.fill(value).map_err(|why| unusable(key, &why))
}

pub fn fill_fields(context: &Context, key: &str, fields: &Fields) -> Result<Fields> {
    let field = |(name, value): (&String, _)| {
        Ok((name.clone(), fill(context, &format!("{key}.{name}"), value)?))
    };
    fields.iter().map(field).collect()
}

/// The values of a list as text, or the one value.
pub fn texts(value: &Value) -> Vec<String> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .map(as_text)
        .collect()
}

fn unusable(key: &str, why: &str) -> Error {
    Error::new(Reason::WorkflowInvalid, format!("`{key}` cannot be evaluated: {why}."))
}

/// A scope that its runner holds.
pub struct Planner<'a> {
    pub scope: &'a mut Scope,
    pub definition: &'a Definition,
    /// Whether the runner's permissions cover programs.
    pub may_exec: &'a Result<()>,
    pub sight: &'a Sight,
    /// Whether a runner is there to carry out an order.
    pub has_runner: bool,
    pub now: Timestamp,
}

impl Planner<'_> {
    /// Passes all that needs nothing from outside. A step that cannot start fails the scope.
    pub fn next_move(&mut self) -> Move {
        let began = Instant::now();
        while self.scope.lease.is_some() {
            let position = position(self.scope, self.definition);
            let node = position.iter().find(|node| self.can_work(node, &position));
            let (step, planned) = match node {
                _ if self.scope.has_open_doubt() => break,
                Some(node) if began.elapsed() > limits::PLANNING => {
                    let why = "the templates before it took too long, so resume to go on";
                    (node.name.as_str(), Err(unusable(&node.name, why)))
                }
                Some(node) => (node.name.as_str(), self.node(node)),
                None if position.is_empty() => (EPILOGUE, self.epilogue()),
                None => break,
            };
            match planned {
                Ok(Some(next)) => return next,
                Ok(None) => {}
                Err(error) => self.scope.fail(step, &error),
            }
        }
        if self.scope.lease.is_some() {
            self.scope.stop(Status::Blocked);
        }
        Move::Stop
    }

    /// Where paths join, a node waits for every path that can still come to it.
    fn can_work(&self, node: &Node, position: &[&Node]) -> bool {
        let waits = self
            .scope
            .step(&node.name)
            .is_some_and(|step| step.pending_gate().is_some() && !self.must_ask(step));
        !waits
            && !position
                .iter()
                .any(|other| self.definition.after(other).contains(&node.name.as_str()))
    }

    fn must_ask(&self, step: &Step) -> bool {
        let question = self.definition.question(&step.name);
        question.is_some_and(|it| it.ask.is_some()) && step.write.fate == Fate::NeverLeft
    }

    fn node(&mut self, node: &Node) -> Result<Option<Move>> {
        let step = self.scope.step_mut(&node.name);
        let answer = step.gate.as_ref().and_then(|gate| gate.answer.clone());
        let has_expired = step.gate.as_ref().is_some_and(|gate| gate.has_expired);
        match (&node.work, answer) {
            (Work::Gate(question), _) if has_expired => match &question.on_deadline {
                Some(targets) => step.chose = Some(targets.clone()),
                None => self.scope.fail_at_deadline(&node.name),
            },
            _ if step.result.is_some() => choose_branch(self.scope, node)?,
            (Work::Action(action), _) => return self.action(&node.name, action),
            (Work::Gate(question), None) if step.gate.is_none() => {
                self.open(&node.name, question)?
            }
            (Work::Gate(question), None) => return self.ask(&node.name, question),
            // The branch comes first: if it cannot be evaluated, the answer can still be corrected.
            (Work::Gate(_), Some(answer)) => {
                choose_branch(self.scope, node)?;
                self.scope.step_mut(&node.name).result =
                    Some(Recorded { value: answer.into(), at: self.now });
            }
        }
        Ok(None)
    }

    fn open(&mut self, name: &str, question: &Question) -> Result<()> {
        let context = context(self.scope, None);
        let text = as_text(&fill(&context, "gate", &question.text)?);
        let mut gate = Gate::new(name, text, question.schema.clone());
        gate.deadline = question.deadline.map(|length| timers::after(self.now, length));
        gate.next_reminder = question.remind.map(|length| timers::after(self.now, length));
        for tool in &question.tools {
            gate.bound.insert(tool.name.clone(), fill_fields(&context, "bind", &tool.bind)?.into());
        }
        self.make_room(&json!([gate.question, gate.schema.0, gate.bound]))?;
        let operation = question.ask.as_ref().map(|_| self.scope.fresh_operation(name));
        let step = self.scope.step_mut(name);
        step.gate = Some(gate);
        step.operation = operation;
        Ok(())
    }

    fn ask(&mut self, name: &str, question: &Question) -> Result<Option<Move>> {
        let (Some(Step { gate: Some(gate), operation: Some(operation), .. }), Some(audience)) =
            (self.scope.step(name), &question.ask)
        else {
            return Err(Error::bug("there is nothing to ask"));
        };
        let context = context(self.scope, None);
        Ok(Some(Move::Ask(Asking {
            step: name.to_owned(),
            chat: as_text(&fill(&context, "ask.chat", &audience.chat)?),
            from: texts(&fill(&context, "ask.from", &audience.from)?),
            text: format!("{}\n\n{}", gate.question, reply::instructions(&gate.schema)),
            operation: operation.clone(),
        })))
    }

    fn action(&mut self, name: &str, action: &Action) -> Result<Option<Move>> {
        if let Some(result) = vouched_for(self.scope.step_mut(name)) {
            return self.finish(name, result).map(|()| None);
        }
        let context = context(self.scope, None);
        let (inputs, operation, is_risky, next) = match &action.kind {
            ActionKind::Run { command, args } => {
                let args = fill_fields(&context, "args", args)?;
                let operation = command.is_write().then(|| operation(self.scope, name));
                let step = name.to_owned();
                let timeout = action.timeout;
                let run = Invocation {
                    step,
                    command,
                    args: args.clone(),
                    operation: operation.clone(),
                    timeout,
                };
                (args.into(), operation, command.is_write(), order::for_command(self.scope, run))
            }
            ActionKind::Exec { repeatable, stdin, .. } => {
                self.may_exec.clone()?;
                let order = order::for_program(self.scope, &context, action, name)?;
                let mut inputs = json!({"argv": order.argv});
                if stdin.is_some() {
                    inputs["stdin"] = order.stdin.as_str().into();
                }
                (inputs, None, !repeatable, Move::Order(order))
            }
        };
        let step = self.scope.step_mut(name);
        if step.write.fate == Fate::Sent && matches!(next, Move::Order(_)) {
            // A replay would need the file, which may have changed since it was sent.
            let result = journalled_result(step);
            return self.finish(name, result).map(|()| None);
        }
        if matches!(next, Move::Order(_)) {
            self.sight.permit(self.scope, action.templates())?;
            if !self.has_runner {
                self.scope.detached.get_or_insert_default().needs_runner = true;
                self.scope.stop(Status::Running);
                return Ok(Some(Move::Stop));
            }
        }
        self.make_room(&inputs)?;
        self.sight.note(self.scope, action);
        let step = self.scope.step_mut(name);
        step.attempts += 1;
        step.risk = is_risky.then_some(Risk::UnderWay);
        step.gate = is_risky.then(|| Gate::doubt(name, operation.is_none()));
        step.inputs = Some(inputs);
        step.operation = operation;
        Ok(Some(next))
    }

    fn epilogue(&mut self) -> Result<Option<Move>> {
        let is_done = self.scope.step(EPILOGUE).is_some_and(|step| step.result.is_some());
        if let Some(action) = self.definition.epilogue.as_ref().filter(|_| !is_done) {
            return self.action(EPILOGUE, action);
        }
        if let Some(result) = &self.definition.result {
            let value = fill(&context(self.scope, None), "result", result)?;
            self.make_room(&value)?;
            self.scope.result = Some(Recorded { value, at: self.now });
        }
        self.scope.stop(Status::Completed);
        Ok(None)
    }

    /// Records how a step's command ended.
    pub fn ran(&mut self, name: &str, outcome: Result<Value>) {
        let step = self.scope.step_mut(name);
        match outcome {
            // The walk goes on to block at the step's doubt, unless a receipt has come meanwhile.
            Err(error) if error.is_any(Reason::IN_DOUBT) && step.write.fate != Fate::NeverLeft => {
                step.risk = step.risk.and(Some(Risk::Orphaned));
            }
            outcome => {
                if let Err(error) = outcome.and_then(|result| self.finish(name, result)) {
                    self.scope.fail(name, &error);
                }
            }
        }
    }

    /// Records how a step's order ended.
    pub fn reported(&mut self, report: &ReportRequest) -> Result<()> {
        let name = report.step.as_str();
        let is_under_way =
            self.scope.step(name).is_some_and(|step| step.attempts > 0 && step.result.is_none());
        let action = self.definition.action(name).filter(|_| is_under_way);
        let action = action.ok_or_else(|| {
            Error::new(Reason::InvalidValue, format!("No order of {} is under way.", quoted(name)))
        })?;
        let outcome = order::outcome(action, report);
        // A program that was stopped may have done part of its work, so it stays in doubt.
        let step = self.scope.step_mut(name);
        if outcome.is_err()
            && step.operation.is_none()
            && (report.exit_code.is_some() || report.never_started)
        {
            step.forget_attempt();
        }
        self.ran(name, outcome);
        Ok(())
    }

    fn finish(&mut self, name: &str, value: Value) -> Result<()> {
        self.make_room(&value)?;
        let step = self.scope.step_mut(name);
        step.result = Some(Recorded { value, at: self.now });
        step.forget_attempt();
        Ok(())
    }

    fn make_room(&self, value: &Value) -> Result<()> {
        let recorded: usize = self.scope.steps.iter().map(record::size_of_step).sum();
        let bytes = value.to_string().len();
        limits::within("What one step records", bytes, limits::STEP_BYTES)?;
        limits::within("What the scope has recorded", recorded + bytes, limits::RECORDED_BYTES)
    }
}

fn choose_branch(scope: &mut Scope, node: &Node) -> Result<()> {
    let context = context(scope, None);
    let mut chosen = &node.next;
    for branch in &node.branches {
        if context.holds(&branch.when).map_err(|why| unusable("when", &why))? {
            chosen = &branch.to;
            break;
        }
    }
    scope.step_mut(&node.name).chose = Some(chosen.clone());
    Ok(())
}

/// The operation id of a step's next attempt.
fn operation(scope: &Scope, name: &str) -> String {
    match scope.step(name) {
        // A person has asked for this repeat. Without a message id, the journal may refuse it.
        Some(step) if step.is_in_doubt() && step.write.message_id.is_none() => {
            scope.fresh_operation(name)
        }
        Some(Step { operation: Some(earlier), .. }) => earlier.clone(),
        _ => scope.operation_for(name),
    }
}

/// The result of an attempt that a person says took effect. The journal's own word comes first.
fn vouched_for(step: &Step) -> Option<Value> {
    let answer = step.gate.as_ref()?.answer.as_ref()?;
    if answer.get("outcome")? != "ran" || step.write.fate == Fate::Sent {
        return None;
    }
    let stdout = answer.get("stdout").and_then(Value::as_str).unwrap_or_default();
    Some(if step.operation.is_some() {
        journalled_result(step)
    } else {
        order::program_result(0, stdout)
    })
}

/// As much of a write's result as the journal knows.
fn journalled_result(step: &Step) -> Value {
    let message = json!({"id": step.write.message_id, "chat_id": step.write.chat_id});
    json!({"item": {"operation_id": step.operation, "message": message}})
}
