//! `wa chat`: the full-screen client.
//!
//! It keeps no copy of the archive. The daemon says when something has stirred, and the screen reads
//! what it shows again. Each write is an ordinary command, run by its own driver.

mod actions;
mod app;
mod blocks;
mod conversation;
mod dialog;
mod draw;
mod keys;
mod link;
mod markup;
mod pictures;
mod sending;
mod terminal;
mod typed;
mod waiting;

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::task::Poll;

use crossterm::event::{Event, EventStream, KeyCode, KeyEvent, KeyModifiers};
use futures::StreamExt;
use tokio::signal::unix::{SignalKind, signal};
use wa_common::{Error, Reason, Result};
use wa_proto::v1::ChatScreenRequest;

use self::app::{App, Errand};
use self::link::Link;
use self::terminal::Terminal;
use crate::drivers::Reply;
use crate::job::Job;

pub async fn run(job: &Job) -> Result<Reply> {
    if !job.console.is_interactive() || !io::IsTerminal::is_terminal(&io::stdout()) {
        let message = "`chat` needs a terminal. A script uses `watch` and `messages send`.";
        return Err(Error::new(Reason::NoTerminal, message));
    }
    let ChatScreenRequest { chat, .. } = job.request()?;
    let link = Link::of(job);
    // Before the screen changes, so that an error reads as any command's.
    let mut app = App::start(link.clone(), chat).await?;
    let mut terminal = Terminal::enter().map_err(unusable)?;
    converse(&mut app, &mut terminal, &link).await.map_err(unusable)?;
    drop(terminal);
    if let Some(farewell) = app.farewell() {
        job.console.say(&farewell);
    }
    Ok(Reply::PRINTED)
}

async fn converse(app: &mut App, terminal: &mut Terminal, link: &Link) -> io::Result<()> {
    let mut hangups = signal(SignalKind::hangup())?;
    let mut quits = signal(SignalKind::quit())?;
    let mut stirs = pin!(link.stirs());
    let mut events = EventStream::new();
    let mut waiting = VecDeque::new();
    loop {
        terminal.draw(|frame| draw::screen(frame, app))?;
        app.after_drawing();
        let mut is_drawn = true;
        tokio::select! {
            biased;
            () = std::future::ready(()), if !waiting.is_empty() && !app.awaits_view() => {}
            _ = hangups.recv() => return Ok(()),
            _ = quits.recv() => return Ok(()),
            event = events.next() => {
                let Some(event) = event else { return Ok(()) };
                waiting.push_back(event?);
            }
            Some(step) = app.tasks.next() => {
                step(app);
                is_drawn = false;
            }
            Some(stir) = stirs.next() => app.stirred(stir),
        }
        // Keys can come faster than a screen is drawn.
        while let Poll::Ready(Some(event)) = futures::poll!(events.next()) {
            waiting.push_back(event?);
        }
        if app.awaits_view() && waiting.iter().any(is_interrupt) {
            return Ok(());
        }
        // What is typed behind a switch belongs to the chat that is still to open.
        while is_drawn
            && app.errand.is_none()
            && !app.awaits_view()
            && let Some(event) = waiting.pop_front()
        {
            take(app, event);
        }
        app.keep_typed();
        match app.errand.take() {
            None => {}
            Some(Errand::Quit) => return Ok(()),
            Some(Errand::Redraw) => terminal.clear()?,
            Some(Errand::Copy(text)) => terminal.copy(&text)?,
            Some(Errand::Suspend) => terminal.suspend()?,
            Some(Errand::Edit) => {
                // Its thread would take the editor's keys.
                drop(events);
                let edited = terminal.edit(&app.composer.text())?;
                events = EventStream::new();
                app.take_edited(edited);
                app.keep_typed();
            }
        }
    }
}

fn is_interrupt(event: &Event) -> bool {
    *event == Event::Key(KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL))
}

fn take(app: &mut App, event: Event) {
    match event {
        Event::Key(key) => app.press(key),
        Event::Paste(text) => app.paste(&text.replace("\r\n", "\n").replace('\r', "\n")),
        Event::FocusGained => app.is_watched = true,
        Event::FocusLost => app.is_watched = false,
        Event::Resize(..) | Event::Mouse(_) => {}
    }
}

fn unusable(cause: io::Error) -> Error {
    Error::new(Reason::OutputUnwritable, format!("The terminal cannot be used: {cause}."))
}
