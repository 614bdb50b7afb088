//! What a person has typed and WhatsApp does not have yet. It is on the disk from the first key on,
//! so that no end of the program loses it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wa_common::paths::create_private;

/// A message in the making.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Typed {
    pub chat: String,
    pub text: String,
    pub files: Vec<PathBuf>,
    pub purpose: Purpose,
    /// Set once Enter was pressed. Every try has this id, so it arrives at most once.
    pub operation_id: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    New,
    Reply {
        id: String,
        quote: String,
    },
    Edit {
        id: String,
        original: String,
    },
}

impl Typed {
    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.files.is_empty()
    }
}

/// A file for each chat's text box, and one for each message that is on its way.
pub struct Shelf {
    folder: PathBuf,
    /// The messages that this screen looks after. Another cannot know what becomes of them.
    locks: HashMap<PathBuf, File>,
}

impl Shelf {
    pub fn in_profile(folder: &Path) -> Self {
        Self { folder: folder.join("typed"), locks: HashMap::new() }
    }

    fn path(&self, typed: &Typed) -> PathBuf {
        let key = typed.operation_id.as_ref().unwrap_or(&typed.chat);
        self.folder.join(hex::encode(&Sha256::digest(key)[..16])).with_extension("json")
    }

    /// Oldest first, without the messages of a screen that is still open.
    pub fn claim_all(&mut self) -> Vec<Typed> {
        let mut files: Vec<_> =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().collect();
        files.retain(|file| file.path().extension().is_some_and(|it| it == "json"));
        files.sort_by_key(|file| file.metadata().and_then(|about| about.modified()).ok());
        files.iter().filter_map(|file| self.claim(file.path())).collect()
    }

    fn claim(&mut self, path: PathBuf) -> Option<Typed> {
        let file = File::open(&path).ok()?;
        let typed: Typed = serde_json::from_reader(io::BufReader::new(&file)).ok()?;
        if typed.operation_id.is_some() {
            file.try_lock().ok()?;
            self.locks.insert(path, file);
        }
        Some(typed)
    }

    pub fn keep(&mut self, typed: &Typed) -> io::Result<()> {
        if typed.is_empty() {
            return self.remove(typed);
        }
        create_private(&self.folder).map_err(|error| io::Error::other(error.message()))?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(typed)?)?;
        file.as_file().lock()?;
        let file = file.persist(self.path(typed))?;
        if typed.operation_id.is_some() {
            self.locks.insert(self.path(typed), file);
        }
        Ok(())
    }

    pub fn remove(&mut self, typed: &Typed) -> io::Result<()> {
        let path = self.path(typed);
        let removed = fs::remove_file(&path);
        self.locks.remove(&path);
        match removed {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

/// The text box of the chat that is open.
pub struct Composer {
    pub area: TextArea<'static>,
    pub files: Vec<PathBuf>,
    pub purpose: Purpose,
    chat: String,
}

impl Composer {
    pub fn of(Typed { chat, text, files, purpose, .. }: Typed) -> Self {
        Self { area: text_area(&text), files, purpose, chat }
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn typed(&self) -> Typed {
        Typed {
            chat: self.chat.clone(),
            text: self.text(),
            files: self.files.clone(),
            purpose: self.purpose.clone(),
            operation_id: None,
        }
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Typed {
        let typed = self.typed();
        *self = Self::of(Typed { chat: typed.chat.clone(), ..Typed::default() });
        typed
    }
}

/// With the cursor at the end of `text`.
pub fn text_area(text: &str) -> TextArea<'static> {
    let mut area = TextArea::from(text.split('\n'));
    area.set_wrap_mode(WrapMode::WordOrGlyph);
    area.set_cursor_line_style(Style::new());
    // The terminal's own cursor is used, which input methods and screen readers follow.
    area.set_cursor_style(Style::new());
    area.move_cursor(CursorMove::Bottom);
    area.move_cursor(CursorMove::End);
    area
}
