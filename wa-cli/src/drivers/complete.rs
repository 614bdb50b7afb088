//! `complete`: a shell's script, and the candidates that the script asks for.

use std::env;
use std::time::Duration;

use wa_common::{ProfileName, Result};
use wa_proto::v1::{
    CompleteRequest, ListChatsRequest, ListMessagesRequest, ListStatusesRequest, Paging, Shell,
};
use wa_proto::{Arg, Command, Kind, rpc};

use super::Reply;
use super::documents::document;
use crate::job::Job;
use crate::line::route::Route;
use crate::reference;
use crate::reference::flags;
use crate::views::is_hazard;
use crate::views::phrases::short_id;

/// A person waits with a finger on the Tab key.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_CHATS: u32 = 2000;
const MAX_MESSAGES: u32 = 50;

pub async fn run(job: &Job) -> Result<Reply> {
    let request: CompleteRequest = job.request()?;
    let shell = request.shell();
    let Some((typed, before)) = request.words.split_last() else {
        let script = match shell {
            Shell::Bash | Shell::Unspecified => {
                include_str!("../../../packaging/completions/wa.bash")
            }
            Shell::Zsh => include_str!("../../../packaging/completions/_wa"),
            Shell::Fish => include_str!("../../../packaging/completions/wa.fish"),
        };
        return document(job, script.to_owned()).await;
    };
    let before: Vec<_> = before.iter().map(String::as_str).collect();
    let start = typed.trim_start_matches(['\'', '"']).replace('\\', "").to_lowercase();
    let mut fitting = candidates(job, &before, start.starts_with('-')).await;
    fitting.retain(|word| word.to_lowercase().starts_with(&start) && !word.contains(is_hazard));
    let line = |word: &String| if shell == Shell::Bash { for_bash(word, typed) } else { word.clone() } + "\n";
    document(job, fitting.iter().map(line).collect()).await
}

async fn candidates(job: &Job, before: &[&str], wants_flag: bool) -> Vec<String> {
    let route = Route::find(before, job.paths());
    let command = route.command();
    if wants_flag {
        let own = command.map(|command| reference::describe(command).options).unwrap_or_default();
        return own
            .into_iter()
            .chain(reference::global_options())
            .filter_map(|option| option.flag)
            .collect();
    }
    if before.last().is_some_and(|word| flags::takes_word(word)) {
        return Vec::new();
    }
    let mut words = Vec::new();
    if route.stray.is_none() || route.path.is_empty() {
        words.extend(reference::next_words(&route.path).into_iter().map(str::to_owned));
    }
    if route.path.is_empty() && route.profile.is_none() {
        words.extend(job.paths().profiles().iter().map(ProfileName::to_string));
    }
    let profile = route.profile.map(str::to_owned).or(env::var("WA_PROFILE").ok());
    match command.and_then(|command| awaited(command, &route.rest)) {
        Some(Arg { field, .. }) if let Kind::Enum(names) = field.kind => {
            words.extend(names.iter().map(|(_, name)| (*name).to_owned()));
        }
        Some(arg) if arg.names_message => {
            let chat = command.and_then(|command| typed_chat(command, &route.rest));
            let ids = tokio::time::timeout(PATIENCE, message_ids(job, profile, chat)).await;
            words.push("last".to_owned());
            words.extend(ids.ok().flatten().unwrap_or_default());
        }
        Some(arg) if arg.target || ["chat", "person", "from"].contains(&arg.field.name) => {
            let titles = tokio::time::timeout(PATIENCE, chat_titles(job, profile)).await;
            words.extend(titles.ok().flatten().unwrap_or_default());
        }
        _ => {}
    }
    words
}

/// The argument that the next word would give a value.
fn awaited(command: &Command, rest: &[&str]) -> Option<&'static Arg> {
    let given = match arguments_in(command, rest) {
        Ok(given) => given.len() as u32,
        Err(open_flag) => return open_flag,
    };
    let fits = |arg: &&Arg| {
        arg.position.is_some_and(|at| at == given + 1 || (at <= given && arg.field.repeated))
    };
    command.args.iter().find(fits)
}

/// The words that are no flag and no flag's value, unless a flag still waits for its value.
fn arguments_in<'w>(
    command: &Command,
    rest: &[&'w str],
) -> Result<Vec<&'w str>, Option<&'static Arg>> {
    let valued = |word: &str| {
        let mut own = command.args.iter().filter(|arg| !matches!(arg.field.kind, Kind::Bool));
        own.find(|arg| word.strip_prefix("--") == Some(arg.flag))
    };
    let mut words = rest.iter();
    let mut given = Vec::new();
    while let Some(word) = words.next() {
        if valued(word).is_some() || flags::takes_word(word) {
            words.next().ok_or(valued(word))?;
        } else if !word.starts_with('-') {
            given.push(*word);
        }
    }
    Ok(given)
}

/// A shell hands it over with its quotes.
fn typed_chat(command: &Command, rest: &[&str]) -> Option<String> {
    command.arg("chat")?;
    let complete = [rest, &[""]].concat();
    let chat = *arguments_in(command, &complete).ok()?.first()?;
    Some(chat.trim_matches(['\'', '"']).replace('\\', ""))
}

/// Newest first. Without a chat, those of the status updates.
async fn message_ids(
    job: &Job,
    profile: Option<String>,
    chat: Option<String>,
) -> Option<Vec<String>> {
    let mut client = job.client();
    client.call.profile = profile?;
    let daemon = client.running().await.ok()??;
    let paging = Some(Paging { limit: Some(MAX_MESSAGES), ..Paging::default() });
    let list = match chat {
        Some(chat) => {
            daemon
                .call(rpc::MessagesList, ListMessagesRequest { paging, chat, ..Default::default() })
                .await
        }
        None => {
            daemon
                .call(rpc::StatusesList, ListStatusesRequest { paging, ..Default::default() })
                .await
        }
    };
    Some(list.ok()?.items.iter().rev().map(|message| short_id(&message.id).to_owned()).collect())
}

/// Pressing Tab starts no daemon.
async fn chat_titles(job: &Job, profile: Option<String>) -> Option<Vec<String>> {
    let mut client = job.client();
    client.call.profile = profile?;
    let paging = Some(Paging { limit: Some(MAX_CHATS), ..Paging::default() });
    let request = ListChatsRequest { paging, ..ListChatsRequest::default() };
    let chats = client.running().await.ok()??.call(rpc::ChatsList, request).await.ok()?;
    Some(chats.items.into_iter().map(|chat| chat.title).collect())
}

/// bash inserts a candidate as it is, and other people choose chat titles.
fn for_bash(word: &str, typed: &str) -> String {
    let escaped = |is_special: fn(char) -> bool| {
        word.chars()
            .flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c]))
            .collect::<String>()
    };
    match typed.chars().next() {
        Some('\'') => word.replace('\'', r"'\''"),
        Some('"') => escaped(|c| "\"$`\\".contains(c)).replace('!', r#""\!""#),
        _ => escaped(|c| c.is_ascii() && !c.is_ascii_alphanumeric() && !"-_./+@".contains(c)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_title_stays_one_plain_word_however_it_was_begun() {
        let title = r#"Bob's "club" $(echo x) `echo y`; \ ! *"#;
        for quote in ["", "'", "\""] {
            let script = format!("printf '[%s]' {quote}{}{quote}", super::for_bash(title, quote));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("[{title}]"));
        }
    }
}
