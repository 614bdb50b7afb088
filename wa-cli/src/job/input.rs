//! Completes a job's arguments from stdin, and checks them.

use std::io::{self, IsTerminal};

use jiff::{Timestamp, ZonedDateTime};
use tokio::io::AsyncReadExt;
use wa_common::{Error, Reason, Result, Settings, arguments, permissions};
use wa_proto::table::Arguments;
use wa_proto::{Arg, Command, Kind};

use super::Job;
use crate::drivers;

pub async fn complete(job: &mut Job) -> Result<()> {
    let command = job.command;
    // What is wrong already must not wait for stdin, or start a daemon.
    permissions::permit(command, job.profile.as_ref(), &job.call, &Settings::default())?;
    if let Some(arg) = command.args.iter().find(|arg| arg.stdin && job.console.has_streams()) {
        let given = job.arguments.get(arg.field.name);
        let wanted = || drivers::of(command).wants_stdin(&job.arguments);
        if given.map_or_else(wanted, |given| given == "-") {
            check_typed(command, job.arguments.clone())?;
            let text = read(job, arg).await?;
            job.arguments.insert(arg.field.name.to_owned(), text.into());
        }
    }
    job.arguments = normalise(command, std::mem::take(&mut job.arguments))?;
    drivers::workflow::flags::rewrite(job)
}

/// Checks all that can be checked before stdin is read.
pub fn check_typed(command: &Command, typed: Arguments) -> Result<()> {
    let is_awaited = |error: &Error| {
        let about = error.details().get("argument").and_then(|name| command.arg(name.as_str()?));
        error.is(Reason::MissingArgument) && about.is_some_and(|arg| arg.stdin)
    };
    normalise(command, typed).err().filter(|error| !is_awaited(error)).map_or(Ok(()), Err)
}

pub fn normalise(command: &Command, typed: Arguments) -> Result<Arguments> {
    let is_time =
        |name: &String| command.arg(name).is_some_and(|arg| matches!(arg.field.kind, Kind::Time));
    // Only a time is worth loading the time zone for.
    let now = match typed.keys().any(is_time) {
        true => ZonedDateTime::now(),
        false => Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC),
    };
    arguments::normalise(command, typed, &now)
}

pub async fn read(job: &Job, arg: &Arg) -> Result<String> {
    let label = arg.label();
    job.trail.enter(format!("reading {label} from stdin"));
    let mut bytes = Vec::new();
    let limit = job.max_input_bytes.unwrap_or(u64::MAX);
    let mut stdin = tokio::io::stdin().take(limit.saturating_add(1));
    let read = if !io::stdin().is_terminal() {
        stdin.read_to_end(&mut bytes).await
    } else if job.console.is_interactive() {
        job.console.say(&format!("Type {label}, and end it with Ctrl-D on a line of its own."));
        job.clock.paused(stdin.read_to_end(&mut bytes)).await
    } else {
        let message =
            format!("`{}` needs {label}: give it as an argument, or pipe it in.", job.command.path);
        return Err(Error::new(Reason::MissingArgument, message).detail("argument", arg.field.name));
    };
    read.map_err(|cause| {
        Error::new(Reason::InputInvalid, format!("stdin cannot be read: {cause}."))
    })?;
    if bytes.len() as u64 > limit {
        let message =
            format!("stdin holds more than {limit} bytes. --max-input-bytes raises the limit.");
        return Err(Error::new(Reason::InputTooLarge, message).detail("limit", limit));
    }
    // UTF-16 without a byte order mark is valid UTF-8, with a NUL after every letter.
    let text =
        String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
            Error::new(Reason::InputInvalid, "stdin is not UTF-8 text. Convert it with iconv.")
        })?;
    Ok(tidy(&text))
}

/// Drops what an editor or `echo` adds to a text: a byte order mark, CRLF, and final line ends.
fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end_matches('\n').to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_from_windows_gives_the_same_text() {
        assert_eq!(super::tidy("\u{feff}  first\r\n\r\nthird \r\n\r\n"), "  first\n\nthird ");
    }
}
