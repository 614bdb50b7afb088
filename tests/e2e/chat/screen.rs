//! The terminal itself: its size, its colours, and how it is left.

use image::ImageFormat;
use nix::sys::signal::{Signal, kill};
use wa_sim::{BOB, MediaKind, Post};
use wa_tests::{Bed, Terminal};

use super::{chat, control, start};
use crate::transcripts;
use crate::writes::fixtures;

fn cells(terminal: &Terminal) -> impl Iterator<Item = &vt100::Cell> {
    (0..24)
        .flat_map(move |row| (0..80).filter_map(move |column| terminal.screen().cell(row, column)))
}

#[test]
fn every_end_restores_the_terminal() {
    let bed = Bed::linked();
    let signals = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
    for signal in signals.map(Some).into_iter().chain([None]) {
        let mut terminal = chat(&bed, "Bob");
        assert!(!terminal.is_restored());
        match signal {
            Some(signal) => kill(terminal.pid(), signal).unwrap(),
            None => terminal.type_in(&control('c')),
        }
        let code = terminal.wait();
        assert!(terminal.is_restored(), "{signal:?}");
        assert_eq!(code, if signal == Some(Signal::SIGTERM) { 143 } else { 0 });
    }
    bed.wa(&["chat"]).fails(2, "usage.no-terminal");
    let (code, shown) = Terminal::start(bed.command(&["chat", "Nobody"]), 80).finish();
    assert!(
        code == 6 && shown.contains("No chat fits") && !shown.contains("\x1b[?1049h"),
        "{shown}"
    );
}

#[test]
fn it_fits_any_size() {
    let bed = Bed::linked();
    let mut terminal = chat(&bed, "Bob");
    terminal.type_in("\x1bOP");
    terminal.sees("✗ not sent");
    terminal.sees("Ctrl-K  go to a chat");
    for (columns, rows) in [(1, 1), (9, 4), (200, 3), (3, 60)] {
        terminal.resize(columns, rows);
        terminal.type_in(&control('l'));
    }
    terminal.resize(40, 12);
    // crossterm holds a key that comes at the very moment of a resize back until the next.
    terminal.sees("│ Esc back                             │");
    terminal.escape_until(|screen| screen.contains("come by at ten") && !screen.contains("Alice"));
    terminal.resize(120, 40);
    terminal.sees("Alice Other");
}

#[test]
fn markup_and_transcripts_show_and_escape_codes_stay_text() {
    let bed = Bed::linked();
    bed.settings(transcripts::SCRIPT);
    bed.wa(&["messages", "transcribe", "Bob", &transcripts::note(&bed).id]).ok();
    let hostile = "\x1b]0;owned\x07\x1b[2J\u{9b}31m\u{202e}end";
    bed.sim.change_on_phone(wa_sim::PhoneChange::Contact(BOB, &format!("Bob {hostile}")));
    bed.receive([&Post::text(BOB, format!("*Q* _Z_ {hostile}"))]);
    let mut terminal = chat(&bed, "Bob");
    terminal.sees("Q Z ");
    terminal.sees("[machine transcript]");
    terminal.sees("pelican");
    assert!(cells(&terminal).any(|cell| cell.contents() == "Q" && cell.bold()));
    assert!(cells(&terminal).any(|cell| cell.contents() == "Z" && cell.italic()));
    terminal.type_in(&format!("\x1b[Ar{}end", control('f')));
    terminal.sees(" Search ");
    terminal.type_in(&control('c'));
    let (_, shown) = terminal.finish();
    assert!(shown.contains("]0;owned"));
    assert!(!["\x1b]0;", "\x07", "\u{9b}", "\u{202e}"].iter().any(|code| shown.contains(code)));
}

#[test]
fn pictures_show_where_the_terminal_can_and_no_color_has_none() {
    let bed = Bed::linked();
    let photo = fixtures::picture(ImageFormat::Png, 200, 100);
    bed.receive([&Post::new(BOB, bed.sim.attach(MediaKind::Image, &photo, Some("The view")))]);
    let with = |variables: &[(&str, &str)]| {
        let mut command = bed.command(&["chat", "Bob"]);
        command.envs(variables.iter().copied());
        start(command)
    };
    with(&[("COLORTERM", "truecolor")]).until(|screen| screen.contains(['▀', '▄']));
    // The openings of kitty's graphics, iTerm2's inline files and sixels.
    for (protocol, opening) in
        [("kitty", "\x1b_G"), ("iterm2", "\x1b]1337;File="), ("sixel", "\x1bP")]
    {
        with(&[("WA_PICTURES", protocol)]).wait_for(opening);
    }
    let is_coloured = |cell: &vt100::Cell| cell.fgcolor() != vt100::Color::Default;
    let mut terminal = chat(&bed, "Bob");
    assert!(cells(&terminal).any(is_coloured));
    // Only the theme's own, so that it reads on light and on dark.
    assert!(cells(&terminal).all(|cell| cell.bgcolor() == vt100::Color::Default));
    assert!(
        cells(&terminal)
            .all(|cell| matches!(cell.fgcolor(), vt100::Color::Default | vt100::Color::Idx(1..=6)))
    );

    terminal = with(&[("NO_COLOR", "1"), ("COLORTERM", "truecolor")]);
    terminal.sees("● online");
    assert!(!cells(&terminal).any(is_coloured) && cells(&terminal).any(vt100::Cell::bold));
}
