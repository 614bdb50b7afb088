//! The check-up, the log, and results that are best read as JSON.

use serde_json::Value;
use wa_proto::v1::{Diagnosis, LogLine, Verdict};

use super::report;
use super::screen::{Screen, Style};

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
}

pub fn log_line(screen: &mut Screen, line: &LogLine) {
    screen.line([&line.text]);
}

pub fn json(screen: &mut Screen, value: &Value) {
    format!("{value:#}").lines().for_each(|line| screen.line([line]));
}
