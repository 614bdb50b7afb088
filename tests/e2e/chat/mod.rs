//! `wa chat` on a pseudo-terminal, read through a terminal emulator.

mod honesty;
mod messages;
mod screen;
mod ways;

use std::process::Command;

use wa_tests::{Bed, Terminal};

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const PAGE_UP: &str = "\x1b[5~";

fn control(letter: char) -> String {
    char::from(letter as u8 & 0x1f).into()
}

fn start(command: Command) -> Terminal {
    let mut terminal = Terminal::with_size(command, 80, 24);
    terminal.sees("F1 keys");
    terminal
}

fn chat(bed: &Bed, name: &str) -> Terminal {
    let mut terminal = start(bed.command(&["chat", name]));
    terminal.sees("● online");
    terminal
}

/// The texts that other people's phones have, once they are `count`.
#[track_caller]
fn arrived(bed: &Bed, count: usize) -> Vec<String> {
    bed.sim.wait_received(count).into_iter().map(|copy| copy.text.unwrap_or_default()).collect()
}

/// Whether the line with `text` has the bar of the selection.
fn is_selected(screen: &str, text: &str) -> bool {
    screen.lines().any(|line| line.split_once("│▌").is_some_and(|(_, rest)| rest.contains(text)))
}

#[track_caller]
fn select_last(terminal: &mut Terminal, text: &str) {
    terminal.until(|screen| {
        screen.lines().any(|line| {
            line.split_once('│')
                .is_some_and(|(_, pane)| pane.contains(text) && !pane.contains(" > "))
        })
    });
    terminal.type_in(UP);
    terminal.until(|screen| is_selected(screen, text));
}
