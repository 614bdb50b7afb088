//! What opens over the screen: a list to pick from, a question, or a line to type.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::text::Line;
use ratatui_textarea::{TextArea, WrapMode};

use super::app::{App, Step};
use super::typed::text_area;

const PAGE: usize = 10;

pub enum Dialog {
    Picker(Picker),
    Question { text: String, choices: Vec<Choice>, scroll: usize },
    Prompt(Prompt),
}

pub struct Choice {
    pub key: char,
    pub label: &'static str,
    deed: Step,
}

impl Choice {
    pub fn new(
        key: char,
        label: &'static str,
        deed: impl FnOnce(&mut App) + Send + 'static,
    ) -> Self {
        Self { key, label, deed: Box::new(deed) }
    }
}

pub struct Prompt {
    pub text: String,
    pub input: TextArea<'static>,
    /// What Tab makes of the input.
    pub complete: Option<fn(&str) -> String>,
    #[expect(clippy::type_complexity, reason = "it is used once")]
    deed: Box<dyn FnOnce(&mut App, String) + Send>,
}

pub struct Entry {
    pub label: Line<'static>,
    deed: Arc<dyn Fn(&mut App) + Send + Sync>,
}

impl Entry {
    pub fn new(label: Line<'static>, deed: impl Fn(&mut App) + Send + Sync + 'static) -> Self {
        Self { label, deed: Arc::new(deed) }
    }
}

pub struct Picker {
    pub title: &'static str,
    pub input: TextArea<'static>,
    entries: Vec<Entry>,
    /// The entries that fit, best first.
    order: Vec<usize>,
    pub index: usize,
    /// Finds the entries for a new input. Without it, the input filters them.
    search: Option<fn(&mut App, String)>,
    /// Its entries are still to come.
    pub is_loading: bool,
    /// Enter came meanwhile, and takes the best of them.
    pub is_entered: bool,
    pub remark: String,
}

impl Picker {
    pub fn fuzzy(title: &'static str, entries: Vec<Entry>) -> Self {
        Self {
            title,
            input: one_line_input(),
            order: (0..entries.len()).collect(),
            entries,
            index: 0,
            search: None,
            is_loading: false,
            is_entered: false,
            remark: String::new(),
        }
    }

    pub fn searching(title: &'static str, search: fn(&mut App, String)) -> Self {
        Self { search: Some(search), ..Self::fuzzy(title, Vec::new()) }
    }

    pub fn query(&self) -> String {
        self.input.lines().concat()
    }

    pub fn fitting(&self) -> impl Iterator<Item = &Entry> {
        self.order.iter().map(|&index| &self.entries[index])
    }

    fn filter(&mut self) {
        let query = if self.search.is_some() { String::new() } else { self.query() };
        let pattern =
            Pattern::new(&query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let mut matcher = Matcher::new(Config::DEFAULT);
        let mut buffer = Vec::new();
        let mut scored = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let name = entry.label.spans.first().map_or("", |span| &span.content);
            scored.extend(
                pattern.score(Utf32Str::new(name, &mut buffer), &mut matcher).zip(Some(index)),
            );
        }
        // Of those that fit equally well, the earlier stays ahead.
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        self.order = scored.into_iter().map(|(_, index)| index).collect();
        self.index = 0;
    }
}

fn one_line_input() -> TextArea<'static> {
    let mut input = text_area("");
    input.set_wrap_mode(WrapMode::None);
    input
}

impl Dialog {
    pub fn question(text: String, choices: Vec<Choice>) -> Self {
        Self::Question { text, choices, scroll: 0 }
    }

    pub fn yes_or_no(text: String, deed: impl FnOnce(&mut App) + Send + 'static) -> Self {
        Self::question(text, vec![Choice::new('y', "yes", deed), Choice::new('n', "no", |_| {})])
    }

    pub fn prompt(text: String, deed: impl FnOnce(&mut App, String) + Send + 'static) -> Self {
        Self::Prompt(Prompt { text, input: one_line_input(), complete: None, deed: Box::new(deed) })
    }
}

impl App {
    /// Unless the person has opened another meanwhile.
    pub fn ask(&mut self, dialog: Dialog) {
        if self.dialog.is_none() {
            self.dialog = Some(dialog);
        }
    }

    /// Gives the open picker its entries, if it still is the one that asked.
    pub fn fill_picker(&mut self, title: &str, entries: Vec<Entry>, remark: &str) {
        let Some(Dialog::Picker(picker)) = &mut self.dialog else { return };
        if picker.title != title {
            return;
        }
        picker.entries = entries;
        picker.is_loading = false;
        remark.clone_into(&mut picker.remark);
        picker.filter();
        if std::mem::take(&mut picker.is_entered) {
            self.press_in_dialog(KeyCode::Enter.into());
        }
    }

    pub fn press_in_dialog(&mut self, key: KeyEvent) {
        let Some(dialog) = self.dialog.take() else { return };
        if key.code == KeyCode::Esc {
            return;
        }
        match dialog {
            Dialog::Picker(picker) => self.press_in_picker(picker, key),
            Dialog::Question { text, mut choices, mut scroll } => {
                let is_plain = key.modifiers.difference(KeyModifiers::SHIFT).is_empty();
                let typed = key.code.as_char().map(|it| it.to_ascii_lowercase());
                if is_plain
                    && let Some(index) = choices.iter().position(|choice| Some(choice.key) == typed)
                {
                    return (choices.swap_remove(index).deed)(self);
                }
                scroll = scroll.saturating_add_signed(steps(key.code));
                self.dialog = Some(Dialog::Question { text, choices, scroll });
            }
            Dialog::Prompt(mut prompt) => {
                let text = prompt.input.lines().concat();
                match (key.code, prompt.complete) {
                    (KeyCode::Enter, _) => return (prompt.deed)(self, text),
                    (KeyCode::Tab, Some(complete)) => {
                        prompt.input = one_line_input();
                        prompt.input.insert_str(complete(&text));
                    }
                    _ => edit(&mut prompt.input, key),
                }
                self.dialog = Some(Dialog::Prompt(prompt));
            }
        }
    }

    fn press_in_picker(&mut self, mut picker: Picker, key: KeyEvent) {
        let before = picker.query();
        match key.code {
            KeyCode::Enter if picker.is_loading => picker.is_entered = true,
            KeyCode::Enter => {
                if let Some(entry) = picker.fitting().nth(picker.index) {
                    return (entry.deed)(self);
                }
            }
            code if steps(code) != 0 => {
                let last = picker.order.len().saturating_sub(1);
                picker.index = picker.index.saturating_add_signed(steps(code)).min(last);
            }
            _ => edit(&mut picker.input, key),
        }
        self.put_back(picker, &before);
    }

    fn put_back(&mut self, mut picker: Picker, before: &str) {
        let query = picker.query();
        if query != before {
            picker.filter();
            if let Some(search) = picker.search {
                picker.is_loading = true;
                search(self, query);
            }
        }
        self.dialog = Some(Dialog::Picker(picker));
    }

    pub fn paste_in_dialog(&mut self, text: &str) {
        let text = text.trim_end_matches('\n').replace('\n', " ");
        match self.dialog.take() {
            Some(Dialog::Picker(mut picker)) => {
                let before = picker.query();
                picker.input.insert_str(text);
                self.put_back(picker, &before);
            }
            Some(Dialog::Prompt(mut prompt)) => {
                prompt.input.insert_str(text);
                self.dialog = Some(Dialog::Prompt(prompt));
            }
            other => self.dialog = other,
        }
    }
}

fn steps(key: KeyCode) -> isize {
    match key {
        KeyCode::Up => -1,
        KeyCode::Down => 1,
        KeyCode::PageUp => -PAGE.cast_signed(),
        KeyCode::PageDown => PAGE.cast_signed(),
        _ => 0,
    }
}

/// As a shell's line is edited. The text area has other meanings for two of those keys.
pub fn edit(area: &mut TextArea<'_>, key: KeyEvent) {
    match (key.code, key.modifiers) {
        (KeyCode::Char('u'), KeyModifiers::CONTROL) => area.delete_line_by_head(),
        // A terminal sends this for Ctrl-_.
        (KeyCode::Char('7'), KeyModifiers::CONTROL) => area.undo(),
        (KeyCode::Tab, _) => false,
        _ => area.input(key),
    };
}
