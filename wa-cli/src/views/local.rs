//! The check-up, the log, and results that are best read as JSON.

use serde_json::Value;
use wa_proto::Named;
use wa_proto::v1::{Diagnosis, LogLine, Verdict, Worker};

use super::report;
use super::screen::{Screen, Span, Style};
use super::table::{Fit, table};

pub fn diagnosis(screen: &mut Screen, diagnosis: &Diagnosis) {
    let column = diagnosis.checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
    for check in &diagnosis.checks {
        let mark = match check.status() {
            Verdict::Ok => Style::Good.on("✓ "),
            Verdict::Failed => Style::Bad.on("✗ "),
            Verdict::Warning | Verdict::Unspecified => Style::Warning.on("! "),
        };
        let message = report::without_step(&check.message, check.step.as_ref());
        screen.paragraph(&[mark, Style::Bold.on(format!("{:column$}  ", check.name))], message);
        if let Some(step) = &check.step {
            report::step(screen, column + 4, step);
        }
    }
    if !diagnosis.workers.is_empty() {
        let columns = [
            ("WORKER", Fit::Whole),
            ("STATE", Fit::Text),
            ("LAG", Fit::Whole),
            ("RESTARTS", Fit::Whole),
        ];
        screen.gap();
        table(screen, &columns, &diagnosis.workers.iter().map(worker_row).collect::<Vec<_>>());
    }
}

fn worker_row(worker: &Worker) -> Vec<Span> {
    let state = match &worker.reason {
        Some(reason) => Style::Warning.on(format!("{} after {reason}", worker.state().name())),
        None => worker.state().name().into(),
    };
    let lag = worker.lag.map(|lag| lag.to_string()).unwrap_or_default();
    vec![Span::from(&worker.name), state, lag.into(), worker.restarts.to_string().into()]
}

pub fn log_line(screen: &mut Screen, line: &LogLine) {
    screen.line([&line.text]);
}

pub fn json(screen: &mut Screen, value: &Value) {
    format!("{value:#}").lines().for_each(|line| screen.line([line]));
}
