//! A link's request for the passkey, and `session passkey`, which hands in the result.

use std::io::{self, IsTerminal};

use wa_client::Daemon;
use wa_common::step::step;
use wa_common::time::describe;
use wa_common::{Error, Reason, Result};
use wa_proto::table::Arguments;
use wa_proto::v1::{PasskeyChallenge, PasskeyRequest};
use wa_proto::{Span, rpc};

use super::{Reply, remote};
use crate::job::Job;
use crate::views::Style;

const STEPS: [&str; 3] = [
    "In a browser that can use the passkey, open https://web.whatsapp.com. Do not link it.",
    "Open its console (F12, or Cmd-Option-J), paste the script below, and press Enter. The browser \
     may first ask you to type \"allow pasting\".",
    "Click anywhere on the page, and confirm with the passkey. The console prints the result.",
];

/// A terminal cuts a long line short, so the driver reads from one in its own way.
pub fn wants_stdin(_: &Arguments) -> bool {
    !io::stdin().is_terminal()
}

pub async fn run(job: &Job) -> Result<Reply> {
    if job.arguments.contains_key("result") {
        return remote::run(job).await;
    }
    if !job.console.is_interactive() {
        let message = "`session passkey` needs RESULT: give it as an argument, or pipe it in.";
        return Err(Error::new(Reason::MissingArgument, message).detail("argument", "result"));
    }
    ask(&job.client().reach().await?, job).await
}

pub fn explain(job: &Job, challenge: &PasskeyChallenge) {
    let time = describe(challenge.expires_in.map(Span::duration).unwrap_or_default());
    job.console.tell(|screen| {
        screen.paragraph(&[], format!("WhatsApp asks for the account's passkey. Within {time}:"));
        for (number, text) in (1..).zip(STEPS) {
            screen.paragraph(&[format!("{number}. ").into()], text);
        }
        if job.console.is_interactive() {
            screen.gap();
            screen.line([Style::Command.on(&challenge.script)]);
            screen.gap();
        } else {
            let hand_in = step(job.profile.as_ref(), rpc::SessionPasskey, &[], "").command;
            screen.line([format!("4. While this command runs, give the result to: {hand_in}")]);
            screen.line([format!("Passkey script: {}", challenge.script)]);
        }
    });
}

pub fn show_code(job: &Job, code: &str) {
    job.console.tell(|screen| {
        let advice = "WhatsApp accepted the passkey. If the phone shows a code, confirm it there \
                      only if it is this one.";
        screen.paragraph(&[], advice);
        screen.line(["Passkey code: ".into(), Style::Bold.on(code)]);
    });
}

/// Has the person paste the result, until it is one that can be sent.
pub async fn ask(daemon: &Daemon, job: &Job) -> Result<Reply> {
    let mut question = "Paste the result, and press Enter:";
    loop {
        let Some(result) = job.console.paste(question).await? else {
            let again = step(job.profile.as_ref(), rpc::SessionStart, &[], "To try again");
            return Err(Error::new(Reason::PasskeyRequired, "No passkey was given.").next(again));
        };
        match daemon.call(rpc::SessionPasskey, PasskeyRequest { call: None, result }).await {
            Err(error) if error.is(Reason::PasskeyInvalid) => job.console.say(error.message()),
            outcome => return Reply::of(&outcome?),
        }
        question = "Paste the result again, and press Enter:";
    }
}
