//! The results, as a Markdown table that grows while the figures are measured.

use std::process::ExitCode;
use std::time::Duration;

pub struct Table {
    rows: usize,
    misses: usize,
}

impl Table {
    pub fn start() -> Self {
        println!(
            "| Work | Measured | Yardstick | Result | Reach | | Load |\n|---|--:|---|--:|--:|---|--:|"
        );
        Self { rows: 0, misses: 0 }
    }

    /// A time, which may be at most `reach` times that of the named yardstick.
    pub fn ratio(
        &mut self,
        work: &str,
        time: Duration,
        (name, other): (&str, Duration),
        reach: f64,
    ) {
        let ratio = time.div_duration_f64(other);
        let cells = format!("{time:.2?} | {name}: {other:.2?} | {ratio:.3} × | {reach} ×");
        self.row(work, &cells, ratio <= reach);
    }

    pub fn size(&mut self, work: &str, bytes: u64, reach_megabytes: u64) {
        let megabytes = bytes.div_ceil(1_000_000);
        let cells = format!(" | | {megabytes} MB | {reach_megabytes} MB");
        self.row(work, &cells, megabytes <= reach_megabytes);
    }

    /// A size, which may be at most `reach` times that of the named yardstick.
    pub fn size_ratio(&mut self, work: &str, bytes: u64, (name, other): (&str, u64), reach: f64) {
        let [ours, theirs] = [bytes, other].map(|bytes| bytes as f64 / 1e6);
        let ratio = ours / theirs;
        let cells = format!("{ours:.1} MB | {name}: {theirs:.1} MB | {ratio:.2} × | {reach} ×");
        self.row(work, &cells, ratio <= reach);
    }

    /// A count or an amount, which may be at most `reach`.
    pub fn amount(&mut self, work: &str, amount: f64, unit: &str, reach: f64) {
        self.row(work, &format!(" | | {amount:.2} {unit} | {reach} {unit}"), amount <= reach);
    }

    /// A rate in per cent, which may be at most `reach` points above that of the named yardstick.
    pub fn points(&mut self, work: &str, rate: f64, (name, other): (&str, f64), reach: f64) {
        let gap = rate - other;
        let cells =
            format!("{rate:.1} % | {name}: {other:.1} % | {gap:+.1} points | {reach:+} points");
        self.row(work, &cells, gap <= reach);
    }

    /// Something worth knowing that has no reach.
    pub fn note(&mut self, work: &str, measured: &str) {
        println!("| {work} | {measured} | | | | | {} |", load());
    }

    fn row(&mut self, work: &str, cells: &str, is_met: bool) {
        println!("| {work} | {cells} | {} | {} |", if is_met { "met" } else { "MISSED" }, load());
        (self.rows, self.misses) = (self.rows + 1, self.misses + usize::from(!is_met));
    }

    pub fn finish(self) -> ExitCode {
        println!("\n{} of {} met.", self.rows - self.misses, self.rows);
        if self.misses == 0 && self.rows > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

/// The machine's load over the last minute. Above its number of cores, times are not to be trusted.
fn load() -> String {
    let averages = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    averages.split(' ').next().unwrap_or_default().to_owned()
}
