//! Takes the terminal over, and gives it back: to an editor, to the shell, and at every end.

use std::io::{self, BufWriter, Stdout, Write};
use std::process::Command;
use std::{env, fs};

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::Show;
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange,
};
use crossterm::execute;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

use crate::job::input::tidy;

type Canvas = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// Dropping it restores the terminal, also at a signal or a panic.
pub struct Terminal(Canvas);

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let terminal = Self(canvas()?);
        take_over()?;
        Ok(terminal)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.0.draw(paint).map(drop)
    }

    /// ratatui's own way asks the terminal for the cursor, and waits for an answer.
    pub fn clear(&mut self) -> io::Result<()> {
        self.0 = canvas()?;
        execute!(io::stdout(), Clear(ClearType::All))
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        give_back()?;
        // The whole job, as the terminal itself would.
        kill(Pid::from_raw(0), Signal::SIGTSTP)?;
        take_over()?;
        self.clear()
    }

    /// The text as the editor left it, or why that is not to be had.
    pub fn edit(&mut self, text: &str) -> io::Result<Result<String, String>> {
        give_back()?;
        let edited = run_editor(text).map_err(|cause| format!("The editor failed: {cause}."));
        take_over()?;
        self.clear()?;
        Ok(edited)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // It fails only where the terminal has gone.
        give_back().ok();
    }
}

fn canvas() -> io::Result<Canvas> {
    ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout())))
}

fn take_over() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, EnableFocusChange)
}

fn give_back() -> io::Result<()> {
    terminal::disable_raw_mode()?;
    execute!(io::stdout(), DisableFocusChange, DisableBracketedPaste, LeaveAlternateScreen, Show)
}

fn run_editor(text: &str) -> io::Result<String> {
    let mut file = tempfile::Builder::new().prefix("wa-message-").suffix(".txt").tempfile()?;
    file.write_all(text.as_bytes())?;
    let named = ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|it| !it.is_empty());
    let mut line = named.unwrap_or_else(|| "vi".into());
    line.push(r#" "$1""#);
    let status = Command::new("sh").arg("-c").arg(line).arg("sh").arg(file.path()).status()?;
    if !status.success() {
        return Err(io::Error::other(status.to_string()));
    }
    match fs::read_to_string(file.path()) {
        Ok(text) => Ok(tidy(&text)),
        Err(cause) => {
            let (_, path) = file.keep()?;
            Err(io::Error::other(format!("{cause}. Your text is in {}", path.display())))
        }
    }
}
