//! Reads an argument from stdin, and checks a job's arguments.

use std::io::{self, IsTerminal};

use jiff::{Timestamp, ZonedDateTime};
use tokio::io::AsyncReadExt;
use wa_common::{Error, Reason, Result, arguments};
use wa_proto::table::Arguments;
use wa_proto::{Arg, Command, Kind};

use super::Job;

pub fn normalise(command: &Command, typed: Arguments) -> Result<Arguments> {
    let is_time =
        |name: &String| command.arg(name).is_some_and(|arg| matches!(arg.field.kind, Kind::Time));
    // Only a time is worth loading the time zone for.
    let now = if typed.keys().any(is_time) {
        ZonedDateTime::now()
    } else {
        Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC)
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
        job.limit.paused(stdin.read_to_end(&mut bytes)).await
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
pub fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end_matches('\n').to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_from_windows_gives_the_same_text() {
        assert_eq!(super::tidy("\u{feff}  first\r\n\r\nthird \r\n\r\n"), "  first\n\nthird ");
    }
}
