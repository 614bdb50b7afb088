//! The `wa-sim` command: its arguments, and which of them go to a running simulator.

mod cli;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use wa_sim::control::{Request, Windows};
use wa_sim::{Addressing, Fault, Hold, Sim};

/// A WhatsApp server, a phone and a few people on loopback, for trying `wa` without an account.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command, or a shell, with a throw-away profile that is linked to a new simulator.
    Sandbox {
        /// Add this many generated messages to the history.
        #[arg(long, value_name = "N", default_value_t = 0)]
        messages: u32,
        /// Add a day in the life: a family, a few friends, photos, a poll and unread messages.
        #[arg(long)]
        demo: bool,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    /// Run a simulator with nothing linked, and print its addresses, until interrupted.
    Serve,
    /// Have someone write a message, and print its id.
    Say {
        /// A full name, a number, an id, or `me` for the account's own phone.
        #[arg(long, value_name = "PERSON")]
        from: String,
        /// A group's subject or id. From `me`, also a person.
        #[arg(long, value_name = "GROUP")]
        chat: Option<String>,
        /// Which of the sender's ids the message comes from.
        #[arg(long = "as", value_name = "FORM", default_value = "lid")]
        addressing: Addressing,
        /// Quote this message of the account's, in its chat.
        #[arg(long, value_name = "ID", conflicts_with = "chat")]
        reply_to: Option<String>,
        /// Send this file. Its content decides whether as a photo, a video, audio or a document.
        #[arg(long)]
        file: Option<PathBuf>,
        /// Send the file, which must be Ogg Opus, as a voice note.
        #[arg(long, requires = "file", conflicts_with = "hd")]
        voice: bool,
        /// Follow the photo or video with its HD copy, as a phone does.
        #[arg(long, requires = "file")]
        hd: bool,
        /// The text, or the file's caption. With neither: one message for each line of stdin that
        /// is not blank.
        text: Option<String>,
    },
    /// Have someone react to a message of the account's.
    React {
        /// A full name, a number, an id, or `me` for the account's own phone.
        #[arg(long, value_name = "PERSON")]
        from: String,
        id: String,
        emoji: String,
    },
    /// Have everyone who received a message read it.
    Read { id: String },
    /// Print a JSON line for every copy that another person's phone decrypted.
    Received,
    /// Print a JSON line for every stanza.
    Wire,
    /// Print, as JSON, whether a device is connected and how many messages wait for it.
    Status,
    /// Print what clients sent that the simulator did not know or found wrong.
    Problems,
    /// Print the key that signed the server's certificates, in hex.
    RootKey,
    /// Make something go wrong.
    #[command(subcommand)]
    Fault(Fault),
    /// Leave something undone until it is released.
    Hold { what: Hold },
    /// End a hold, and catch up.
    Release { what: Hold },
    /// From now on, send a backlog only in the portions that the device asks for.
    Windows(Windows),
    /// Have the phone scan a linking QR code.
    Scan {
        /// The text that the QR code holds.
        text: String,
        /// Whose phone scans it.
        #[arg(long, value_name = "PERSON", default_value = "me")]
        account: String,
    },
    /// Print what a person's browser answers when a link asks for their passkey.
    Passkey {
        /// The script that `wa` showed, or the request's options.
        text: String,
        /// Whose passkey signs.
        #[arg(long, value_name = "PERSON", default_value = "me")]
        account: String,
    },
    /// Type a pairing code into the phone.
    EnterCode { code: String },
}

fn main() -> ExitCode {
    run(Arguments::parse().command).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("wa-sim: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    let request = match command {
        Command::Sandbox { messages, demo, command } => {
            let sim = start()?;
            sim.generate_history(messages as usize);
            return cli::sandbox::run(&sim, demo, command);
        }
        Command::Serve => {
            let sim = start()?;
            println!("{}", serde_json::json!({ "endpoint": sim.endpoint(), "url": sim.url() }));
            return cli::sandbox::await_signal();
        }
        Command::Say { from, chat, addressing, reply_to, file, voice, hd, text } => {
            let (texts, file) = match (file, text) {
                (Some(path), caption) => {
                    (Vec::new(), Some(cli::file::upload(&path, caption, voice, hd)?))
                }
                (None, Some(text)) => (vec![text], None),
                (None, None) => (lines_of_stdin()?, None),
            };
            Request::Say { from, chat, addressing, reply_to, texts, file }
        }
        Command::React { from, id, emoji } => Request::React { from, id, emoji },
        Command::Read { id } => Request::Read { id },
        Command::Received => Request::Received,
        Command::Wire => Request::Wire,
        Command::Status => Request::Status,
        Command::Problems => Request::Problems,
        Command::RootKey => Request::RootKey,
        Command::Fault(fault) => Request::Fault(fault),
        Command::Hold { what } => Request::Hold(what),
        Command::Release { what } => Request::Release(what),
        Command::Windows(windows) => Request::Windows(windows),
        Command::Scan { text, account } => Request::Scan { text, account },
        Command::Passkey { text, account } => Request::Passkey { text, account },
        Command::EnterCode { code } => Request::EnterCode { code },
    };
    cli::remote::call(&request)?;
    Ok(ExitCode::SUCCESS)
}

fn start() -> Result<Sim> {
    let sim = Sim::try_start()?;
    sim.on_problem(|problem| eprintln!("wa-sim: {problem}"));
    Ok(sim)
}

fn lines_of_stdin() -> Result<Vec<String>> {
    let input = io::read_to_string(io::stdin()).context("cannot read stdin as UTF-8 text")?;
    let lines = input.trim_start_matches('\u{feff}').lines();
    Ok(lines.filter(|line| !line.trim().is_empty()).map(str::to_owned).collect())
}
