//! Profiles and the daemon.

use wa_proto::Named;
use wa_proto::v1::{Account, Connection, DaemonStatus};

use super::screen::{Screen, Span, Style};
use super::table::{Fit, table};

pub fn one(screen: &mut Screen, account: &Account) {
    let history = account.history.filter(|history| history.pending + history.lost > 0);
    let history = history
        .map(|it| format!("{} parts stored, {} to come, {} lost", it.chunks, it.pending, it.lost));
    let facts = [
        ("profile", Style::Bold.on(&account.profile)),
        ("connection", connection(account)),
        ("problem", account.problem().into()),
        ("name", account.name().into()),
        ("phone", phone(account)),
        ("id", account.id().into()),
        ("archive", format!("{} messages, {} contacts", account.messages, account.contacts).into()),
        ("history", history.unwrap_or_default().into()),
    ];
    let known = facts.into_iter().filter(|(_, value)| !value.text().is_empty());
    screen.pairs(0, &known.map(|(name, value)| (Style::Dim.on(name), value)).collect::<Vec<_>>());
}

pub fn list(screen: &mut Screen, accounts: &[Account]) {
    let row = |account: &Account| {
        let Account { profile, messages, .. } = account;
        let name = account.name().into();
        let reason = account.reason().into();
        vec![
            profile.into(),
            connection(account),
            phone(account),
            name,
            messages.to_string().into(),
            reason,
        ]
    };
    let columns = [
        ("PROFILE", Fit::Whole),
        ("CONNECTION", Fit::Whole),
        ("PHONE", Fit::Whole),
        ("NAME", Fit::Text),
        ("MESSAGES", Fit::Number),
        ("REASON", Fit::Whole),
    ];
    table(screen, &columns, &accounts.iter().map(row).collect::<Vec<_>>());
}

pub fn daemon(screen: &mut Screen, daemon: &DaemonStatus) {
    if !daemon.running {
        return screen.line(["The daemon does not run."]);
    }
    let details =
        format!(" (version {}, process {}) on {}", daemon.version(), daemon.pid(), daemon.socket);
    screen.line([Style::Good.on("The daemon runs"), Style::Dim.on(details)]);
    if !daemon.profiles.is_empty() {
        list(screen, &daemon.profiles);
    }
}

fn phone(account: &Account) -> Span {
    account.phone.as_ref().map(|digits| format!("+{digits}")).unwrap_or_default().into()
}

fn connection(account: &Account) -> Span {
    let style = match account.connection() {
        Connection::Connected => Style::Good,
        Connection::Stopped => Style::Bad,
        _ => Style::Warning,
    };
    style.on(account.connection().name())
}
