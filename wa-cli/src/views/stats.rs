//! Reports, as bar charts.

use indicatif::HumanCount;
use wa_proto::Named;
use wa_proto::v1::{ChatStats, Grouping, MessageStats, StatsRow};

use super::screen::{Screen, Span, Style};
use super::text::{one_line, truncate, width};

const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const MAX_BAR_COLUMNS: usize = 50;
/// The rows of a chart that stands alone, and of one among several.
const TALL: usize = 31;
const SHORT: usize = 12;

pub fn messages(screen: &mut Screen, stats: &MessageStats) {
    let heading = format!("{} by {}", counted(stats.total, "message"), stats.by().name());
    chart(screen, &heading, stats.by(), &stats.rows, TALL);
}

pub fn chat(screen: &mut Screen, stats: &ChatStats) {
    screen.line([Style::Bold.on(&stats.chat_title)]);
    let Some((first, last)) = stats.first_message_at.zip(stats.last_message_at) else {
        return screen.line([Style::Dim.on("No messages.")]);
    };
    let [first, last] = [first, last].map(|time| screen.local(time.timestamp()).date());
    let summary = format!(
        "{}, {} from you, on {} from {first} to {last}",
        counted(stats.total, "message"),
        HumanCount(stats.outgoing),
        counted(stats.active_days, "day"),
    );
    screen.paragraph(&[], summary);
    for (by, rows, most) in [
        (Grouping::Sender, &stats.rows, SHORT),
        (Grouping::Kind, &stats.kinds, SHORT),
        (Grouping::Weekday, &stats.weekdays, SHORT),
        (Grouping::Hour, &stats.hours, TALL),
        (Grouping::Month, &stats.months, SHORT),
    ] {
        chart(screen, &format!("By {}", by.name()), by, rows, most);
    }
}

pub fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Of too many rows, it shows the latest days or months, and the greatest of anything else.
fn chart(screen: &mut Screen, heading: &str, by: Grouping, rows: &[StatsRow], most: usize) {
    let hidden = rows.len().saturating_sub(most);
    let (shown, rest) = match by {
        Grouping::Day | Grouping::Month => (&rows[hidden..], "earlier"),
        _ => (&rows[..rows.len() - hidden], "more"),
    };
    let label = |row: &StatsRow| {
        truncate(&one_line(row.name.as_ref().unwrap_or(&row.key)), screen.columns() / 3)
    };
    let labels: Vec<_> = shown.iter().map(label).collect();
    let label_columns = labels.iter().map(|label| width(label)).max().unwrap_or(0);
    let greatest = shown.iter().map(|row| row.count).max().unwrap_or(0);
    let count_columns = HumanCount(greatest).to_string().len();
    let room = screen.columns().saturating_sub(label_columns + count_columns + 3);

    screen.gap();
    screen.line([Style::Bold.on(heading)]);
    for (row, label) in shown.iter().zip(labels) {
        let columns = count_columns + label_columns - width(&label) + 2;
        let count = format!("{:>columns$}", HumanCount(row.count).to_string());
        let bar = bar(row.count, greatest, room.min(MAX_BAR_COLUMNS));
        screen.line([Span::from(label), count.into(), Style::Good.on(bar)]);
    }
    if hidden > 0 {
        screen.line([Style::Dim.on(format!("and {hidden} {rest}; --json has them all"))]);
    }
}

/// With a space before it. The least count still shows.
fn bar(count: u64, greatest: u64, columns: usize) -> String {
    if count == 0 {
        return String::new();
    }
    let eighths = (count.saturating_mul(columns as u64 * 8) / greatest).max(1) as usize;
    format!(" {}{}", "█".repeat(eighths / 8), EIGHTHS[eighths % 8])
}

#[cfg(test)]
mod tests {
    use jiff::ZonedDateTime;

    use super::*;

    #[test]
    fn bars_line_up_behind_wide_names_and_fit_the_screen() {
        let rows = [("A very long group title", 1200), ("预算", 600), ("x", 1), ("y", 0)]
            .map(|(name, count)| StatsRow { key: "id".into(), name: Some(name.into()), count });
        let mut screen = Screen::fixed(30, ZonedDateTime::default());
        messages(
            &mut screen,
            &MessageStats { by: Grouping::Chat.into(), total: 1801, rows: rows.into() },
        );
        assert_eq!(
            screen.into_text().lines().collect::<Vec<_>>(),
            [
                "1,801 messages by chat",
                "A very lo…  1,200 ████████████",
                "预算          600 ██████",
                "x               1 ▏",
                "y               0",
            ]
        );
    }
}
