//! Grants, and the token of a new one.

use wa_proto::Named;
use wa_proto::v1::{Grant, GrantedChat};

use super::screen::{Screen, Style};
use super::table::{Fit, table};

pub fn one(screen: &mut Screen, grant: &Grant) {
    let with_id = |chat: &GrantedChat| format!("{} ({})", chat.title, chat.id);
    let mut pairs = vec![
        ("grant", grant.name.clone()),
        ("state", grant.state().name().to_owned()),
        ("reads", chats(grant.read_all, &grant.read, with_id)),
        ("writes to", chats(grant.write_all, &grant.write, with_id)),
        ("drafts for", chats(false, &grant.draft, with_id)),
        ("expires", expiry(screen, grant)),
    ];
    if !grant.permissions.is_empty() {
        pairs.push(("permissions", grant.permissions.join(", ")));
    }
    if let Some(limit) = grant.sends_per_hour {
        pairs.push(("sends per hour", limit.to_string()));
    }
    if grant.may_confirm {
        pairs.push(("may confirm", "yes".to_owned()));
    }
    let pairs: Vec<_> =
        pairs.into_iter().map(|(name, value)| (Style::Dim.on(name), value.into())).collect();
    screen.pairs(0, &pairs);
    if let Some(token) = &grant.token {
        screen.gap();
        screen.line(["Its token is shown only now:"]);
        // Unwrapped, so that it can be copied.
        screen.line([Style::Bold.on(format!("WA_TOKEN={token}"))]);
    }
}

pub fn list(screen: &mut Screen, grants: &[Grant]) {
    let title = |chat: &GrantedChat| chat.title.clone();
    let row = |grant: &Grant| {
        vec![
            Style::Bold.on(&grant.name),
            grant.state().name().into(),
            chats(grant.read_all, &grant.read, title).into(),
            chats(grant.write_all, &grant.write, title).into(),
            chats(false, &grant.draft, title).into(),
            expiry(screen, grant).into(),
        ]
    };
    let rows: Vec<_> = grants.iter().map(row).collect();
    let columns = [
        ("GRANT", Fit::Whole),
        ("STATE", Fit::Whole),
        ("READS", Fit::Text),
        ("WRITES TO", Fit::Text),
        ("DRAFTS FOR", Fit::Text),
        ("EXPIRES", Fit::Whole),
    ];
    table(screen, &columns, &rows);
}

fn chats(is_all: bool, chats: &[GrantedChat], name: impl Fn(&GrantedChat) -> String) -> String {
    match chats {
        _ if is_all => "every chat".to_owned(),
        [] => "nothing".to_owned(),
        chats => chats.iter().map(name).collect::<Vec<_>>().join(", "),
    }
}

fn expiry(screen: &Screen, grant: &Grant) -> String {
    grant.expires_at.map_or_else(|| "never".to_owned(), |end| screen.when(end.timestamp()))
}
