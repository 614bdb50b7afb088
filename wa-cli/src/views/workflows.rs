//! Scopes: their graph with the walk drawn on it, and their gates.

use wa_common::error::shorten;
use wa_proto::v1::{
    Gate, GraphNode, NodeKind, Purged, Scope, ScopeState, ScopeSummary, StepRecord, StepStatus,
    ToolCall,
};
use wa_proto::{Json, Named};

use super::screen::{Screen, Span, Style};
use super::table::{Fit, table};

/// A value is only glimpsed here; `--json` has all of it.
const VALUE_CHARS: usize = 300;

pub fn list(screen: &mut Screen, scopes: &[ScopeSummary]) {
    let row = |scope: &ScopeSummary| {
        let started =
            scope.created_at.map(|time| screen.when(time.timestamp())).unwrap_or_default();
        vec![
            (&scope.id).into(),
            (&scope.workflow).into(),
            state(scope.state()),
            scope.gates.join(", ").into(),
            started.into(),
        ]
    };
    let rows: Vec<_> = scopes.iter().map(row).collect();
    let columns = [
        ("ID", Fit::Whole),
        ("WORKFLOW", Fit::Text),
        ("STATE", Fit::Whole),
        ("GATES", Fit::Text),
        ("STARTED", Fit::Whole),
    ];
    table(screen, &columns, &rows);
}

pub fn summary(screen: &mut Screen, scope: &ScopeSummary) {
    heading(screen, &scope.id, &scope.workflow, scope.state());
}

pub fn scope(screen: &mut Screen, scope: &Scope) {
    heading(screen, &scope.id, &scope.workflow, scope.state());
    if let Some(lease) = &scope.lease {
        let until = lease.expires_at.map(|time| screen.when(time.timestamp())).unwrap_or_default();
        screen.line([Style::Dim.on(format!("Leased to {} until {until}", lease.runner))]);
    }
    value(screen, "", "input", scope.input.as_ref());
    screen.gap();
    let record = |name: &str| scope.steps.iter().find(|step| step.name == name);
    for (place, node) in scope.graph.iter().enumerate() {
        let below = scope.graph.get(place + 1).map_or("end", |node| &node.name);
        let action = match node.kind() {
            NodeKind::Gate => "gate".to_owned(),
            kind => format!("{} {}", kind.name(), node.action()),
        };
        step(screen, &node.name, &action, record(&node.name));
        edges(screen, node, below, record(&node.name));
    }
    if let Some(epilogue) = record("epilogue") {
        step(screen, "epilogue", "", Some(epilogue));
    }
    screen.line([if scope.state() == ScopeState::Completed {
        Style::Good.on("● end")
    } else {
        Style::Dim.on("○ end")
    }]);
    value(screen, "  ", "result", scope.result.as_ref());

    if let Some(error) = &scope.error {
        screen.gap();
        screen.paragraph(&[Style::Bad.on("failed: ")], &error.message);
    }
    for pending in &scope.gates {
        screen.gap();
        screen.paragraph(&[Style::Warning.on(format!("{}: ", pending.name))], &pending.question);
        gate_details(screen, pending);
    }
    for call in &scope.tool_calls {
        screen.gap();
        tool_call(screen, call);
    }
}

pub fn gate(screen: &mut Screen, gate: &Gate) {
    let (style, standing) = if gate.answered {
        (Style::Good, "is answered.")
    } else {
        (Style::Warning, "has no answer yet.")
    };
    screen.line([style.on(format!("The gate {} {standing}", gate.name))]);
    gate_details(screen, gate);
}

pub fn tool_call(screen: &mut Screen, call: &ToolCall) {
    screen.line([
        Style::Bold.on(&call.tool),
        Style::Dim.on(format!("  call {} at {}", call.number, call.gate)),
    ]);
    value(screen, "  ", "with", call.inputs.as_ref());
    value(screen, "  ", "gave", call.result.as_ref());
    if let Some(error) = &call.error {
        labelled(screen, "  ", "failed", &error.message);
    }
}

/// The answer of `gate-tool`, which a person called in order to read it.
pub fn tool_result(screen: &mut Screen, call: &ToolCall) {
    let result = call.result.as_ref().and_then(|json| json.value().ok()).unwrap_or_default();
    match (
        result.get("stdout").and_then(|it| it.as_str()),
        wa_proto::Command::by_path(&call.action),
    ) {
        (Some(stdout), _) => screen.paragraph(&[], stdout),
        (None, Some(command)) => super::answer(screen, command, &result),
        (None, None) => tool_call(screen, call),
    }
}

pub fn purged(screen: &mut Screen, purged: &Purged) {
    let plural = if purged.purged == 1 { "" } else { "s" };
    screen.line([format!("Deleted {} scope{plural}.", purged.purged)]);
}

fn heading(screen: &mut Screen, id: &str, workflow: &str, standing: ScopeState) {
    screen.line([Style::Bold.on(id), format!("  {workflow}  ").into(), state(standing)]);
}

fn state(state: ScopeState) -> Span {
    let style = match state {
        ScopeState::Completed | ScopeState::Ready => Style::Good,
        ScopeState::Waiting | ScopeState::Abandoned => Style::Warning,
        ScopeState::Failed | ScopeState::Stalled => Style::Bad,
        _ => Style::Plain,
    };
    style.on(state.name())
}

fn step(screen: &mut Screen, name: &str, action: &str, record: Option<&StepRecord>) {
    let status = record.map(StepRecord::status);
    let (mark, style) = match status {
        None => ("○", Style::Dim),
        Some(StepStatus::Done) => ("●", Style::Good),
        Some(StepStatus::Failed) => ("✗", Style::Bad),
        Some(_) => ("◆", Style::Warning),
    };
    let standing =
        status.filter(|&it| it != StepStatus::Done).map_or("", Named::name).replace('_', " ");
    let notes =
        [Style::Dim.on(action), style.on(standing)].into_iter().filter(|note| note.width() > 0);
    screen.line(
        [style.on(format!("{mark} {name}"))]
            .into_iter()
            .chain(notes.flat_map(|note| ["  ".into(), note])),
    );
    if let Some(record) = record {
        value(screen, "│   ", "with", record.inputs.as_ref());
        value(screen, "│   ", "gave", record.result.as_ref());
    }
}

/// A plain line where the only way leads to the node `below`, and otherwise an arrow for each way.
fn edges(screen: &mut Screen, node: &GraphNode, below: &str, record: Option<&StepRecord>) {
    if matches!(node.edges.as_slice(), [only] if only.to == [below]) {
        return screen.line([Style::Dim.on("│")]);
    }
    let chosen =
        record.and_then(|record| node.edges.iter().position(|edge| edge.to == record.chose));
    for (place, edge) in node.edges.iter().enumerate() {
        let joint = if place + 1 == node.edges.len() { '└' } else { '├' };
        let condition = match &edge.when {
            Some(when) => format!("  when {when}"),
            None if place > 0 => "  otherwise".to_owned(),
            None => String::new(),
        };
        let (style, taken) =
            if chosen == Some(place) { (Style::Good, "  (taken)") } else { (Style::Dim, "") };
        screen.line([style.on(format!("{joint}─▶ {}{condition}{taken}", edge.to.join(", ")))]);
    }
    screen.gap();
}

fn gate_details(screen: &mut Screen, gate: &Gate) {
    value(screen, "  ", "answer", gate.answer.as_ref());
    value(screen, "  ", "draft", gate.draft.as_ref());
    let missing: Vec<_> = gate
        .missing_fields
        .iter()
        .map(|field| format!("{} ({})", field.name, field.takes))
        .collect();
    labelled(screen, "  ", "missing", &missing.join(", "));
    labelled(screen, "  ", "wrong", &gate.problems.join("; "));
    let tools: Vec<_> =
        gate.tools.iter().map(|tool| format!("{} ({})", tool.name, tool.action)).collect();
    labelled(screen, "  ", "tools", &tools.join(", "));
}

fn value(screen: &mut Screen, margin: &str, label: &str, json: Option<&Json>) {
    if let Some(json) = json.filter(|json| json.text != "{}") {
        labelled(screen, margin, label, &shorten(&json.text, VALUE_CHARS));
    }
}

fn labelled(screen: &mut Screen, margin: &str, label: &str, text: &str) {
    if !text.is_empty() {
        screen.paragraph(&[Style::Dim.on(format!("{margin}{label}: "))], text);
    }
}
