//! `session start` and `setup`: shows the codes that link a phone.

use std::path::Path;

use wa_client::Daemon;
use wa_common::step::step;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{LinkAnswer, LinkMethod, LinkRequest};
use wa_proto::{Span, rpc};

use super::{Reply, passkey, qr};
use crate::job::Job;
use crate::views::Style;

const ON_THE_PHONE: &str =
    "On the phone, open WhatsApp > Settings > Linked devices > Link a device";

pub async fn run(job: &Job) -> Result<Reply> {
    let request: LinkRequest = job.request()?;
    let mut job = job.clone();
    job.arguments.remove("qr_file");
    // Without a number, the daemon only checks a link that exists.
    if !job.console.is_interactive() {
        job.arguments.remove("number");
    }
    let image = request.qr_file.as_deref().map(Path::new);
    let daemon = job.client().reach().await?;
    match link(&daemon, &job, image).await {
        Err(error)
            if error.is(Reason::MissingArgument) && request.method() == LinkMethod::Phone => {}
        outcome => return outcome,
    }
    if !job.console.is_interactive() {
        let message = "A pairing code needs a person at a terminal.";
        let by_qr =
            step(job.profile.as_ref(), rpc::SessionStart, &["qr"], "To link by QR code instead");
        return Err(Error::new(Reason::TerminalRequired, message).next(by_qr));
    }
    let number = job.console.prompt("The account's phone number, with its country code:").await;
    job.arguments.insert("number".to_owned(), number.into());
    link(&daemon, &job, image).await
}

async fn link(daemon: &Daemon, job: &Job, image: Option<&Path>) -> Result<Reply> {
    let mut frames = daemon.open(job.command, job.arguments.clone()).await?.typed();
    let mut answer = LinkAnswer::default();
    let mut has_shown = false;
    let mut next = frames.next().await?;
    while let Some(frame) = next {
        answer = frame;
        if let Some(text) = &answer.qr {
            show_qr_code(job, text, image, has_shown)?;
        }
        if let Some(code) = &answer.pairing_code {
            show_pairing_code(job, code, has_shown);
        }
        if let Some(challenge) = &answer.passkey {
            job.limit.extend(challenge.extra_time.map(Span::duration).unwrap_or_default());
            passkey::explain(job, challenge);
        }
        if let Some(code) = &answer.passkey_code {
            passkey::show_code(job, code);
        }
        has_shown = true;
        next = if answer.passkey.is_some() && job.console.is_interactive() {
            // The link may end meanwhile, or get its result from another terminal.
            tokio::select! {
                frame = frames.next() => frame?,
                handed_in = passkey::ask(daemon, job) => match handed_in {
                    Err(error) if !error.is(Reason::PasskeyNotRequested) => return Err(error),
                    _ => frames.next().await?,
                }
            }
        } else {
            frames.next().await?
        };
    }
    Reply::of(&answer)
}

fn show_qr_code(job: &Job, text: &str, image: Option<&Path>, is_replacement: bool) -> Result<()> {
    let code = qr::Code::new(text)?;
    if let Some(path) = image {
        code.save(path)?;
    }
    job.console.tell(|screen| {
        if is_replacement {
            screen.paragraph(&[], "That code has expired. Scan this one:");
        } else {
            screen.paragraph(&[], format!("{ON_THE_PHONE}, and scan this code:"));
        }
        code.draw(screen);
        if !job.console.is_interactive() {
            screen.line([format!("QR text: {text}")]);
        }
    });
    Ok(())
}

fn show_pairing_code(job: &Job, code: &str, is_replacement: bool) {
    job.console.tell(|screen| {
        if is_replacement {
            screen.paragraph(&[], "That code no longer works. Type this one:");
        } else {
            let how = format!("{ON_THE_PHONE} > Link with phone number instead, and type:");
            screen.paragraph(&[], how);
        }
        screen.line([Style::Bold.on(format!("    {code}"))]);
    });
}
