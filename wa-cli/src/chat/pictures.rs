//! Photos and stickers inside the conversation.

use std::collections::HashMap;
use std::env;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::ImageFormat;
use ratatui::layout::Size;
use ratatui_image::picker::{Picker, ProtocolType};
use ratatui_image::protocol::halfblocks::Halfblocks;
use ratatui_image::sliced::SlicedProtocol;
use ratatui_image::{FontSize, Resize};
use wa_proto::rpc;
use wa_proto::v1::MessageRequest;

use super::app::App;
use crate::views::refuses_colour;

const MOST: Size = Size::new(36, 9);
const USUAL_FONT: FontSize = FontSize::new(10, 20);
const MAX_KEPT: usize = 64;

pub struct Pictures {
    /// `None` where the terminal shows none.
    protocol: Option<ProtocolType>,
    /// By message. `None` is one that could not be had.
    loaded: HashMap<String, Option<SlicedProtocol>>,
    /// The newest that is in view and not loaded.
    wanted: Option<String>,
    is_fetching: bool,
}

impl Pictures {
    pub fn of_terminal() -> Self {
        Self { protocol: protocol(), loaded: HashMap::new(), wanted: None, is_fetching: false }
    }

    pub fn height(&self, id: &str) -> u16 {
        self.loaded.get(id).and_then(Option::as_ref).map_or(0, |picture| picture.size().height)
    }

    /// One that is not loaded is fetched next.
    pub fn in_view(&mut self, id: &str) -> Option<&SlicedProtocol> {
        if !self.loaded.contains_key(id) {
            self.wanted = Some(id.to_owned());
        }
        self.loaded.get(id)?.as_ref()
    }

    pub fn forget(&mut self) {
        self.loaded.clear();
        self.wanted = None;
    }

    pub fn forget_failures(&mut self) {
        self.loaded.retain(|_, picture| picture.is_some());
    }
}

impl App {
    /// One at a time, since each takes a turn at the pace.
    pub fn fetch_picture(&mut self) {
        let wanted = self.pictures.wanted.take();
        if self.pictures.is_fetching {
            return;
        }
        let Some((id, protocol)) = wanted.zip(self.pictures.protocol) else { return };
        self.pictures.is_fetching = true;
        let chat = self.conversation.chat.id.clone();
        let request = MessageRequest { chat: chat.clone(), id: id.clone(), call: None };
        let viewing = self.link.read(rpc::MessagesView, request);
        let loading = async move {
            let jpeg = viewing.await.ok()?.item?.image?;
            tokio::task::spawn_blocking(move || encoded(&jpeg, protocol)).await.ok()?
        };
        self.after(loading, move |app, picture| {
            app.pictures.is_fetching = false;
            if app.pictures.loaded.len() >= MAX_KEPT {
                app.pictures.loaded.clear();
            }
            if app.conversation.is_of(&chat) {
                app.pictures.loaded.insert(id, picture);
            }
            app.conversation.laid_out = None;
        });
    }
}

/// By the environment. Asking the terminal would delay the first screen, and swallow the first keys.
fn protocol() -> Option<ProtocolType> {
    let variable = |name| env::var(name).unwrap_or_default();
    let (term, program) = (variable("TERM"), variable("TERM_PROGRAM"));
    let has_all_colours = ["truecolor", "24bit"].contains(&variable("COLORTERM").as_str());
    match variable("WA_PICTURES").as_str() {
        "kitty" => Some(ProtocolType::Kitty),
        "iterm2" => Some(ProtocolType::Iterm2),
        "sixel" => Some(ProtocolType::Sixel),
        "blocks" => Some(ProtocolType::Halfblocks),
        "none" => None,
        _ if refuses_colour() => None,
        _ if ["xterm-kitty", "xterm-ghostty"].contains(&term.as_str()) => Some(ProtocolType::Kitty),
        _ if ["iTerm.app", "WezTerm"].contains(&program.as_str()) => Some(ProtocolType::Iterm2),
        _ if term.starts_with("foot") || term.starts_with("mlterm") => Some(ProtocolType::Sixel),
        _ => has_all_colours.then_some(ProtocolType::Halfblocks),
    }
}

/// The daemon made the JPEG, so no sender's bytes are decoded here.
fn encoded(base64: &str, protocol: ProtocolType) -> Option<SlicedProtocol> {
    let jpeg = BASE64_STANDARD.decode(base64).ok()?;
    let picture = image::load_from_memory_with_format(&jpeg, ImageFormat::Jpeg).ok()?;
    let font = font().unwrap_or(USUAL_FONT);
    let size = Resize::Fit(None).size_for(&picture, font, MOST);
    if protocol == ProtocolType::Halfblocks {
        // A picker would change tmux's settings, which blocks do not need.
        return Halfblocks::new(picture, size).ok().map(SlicedProtocol::Halfblocks);
    }
    #[expect(deprecated, reason = "the other ways ask the terminal, or assume its font")]
    let mut picker = Picker::from_fontsize(font);
    picker.set_protocol_type(protocol);
    SlicedProtocol::new(&picker, picture, Some(size)).ok()
}

fn font() -> Option<FontSize> {
    let window = crossterm::terminal::window_size().ok()?;
    let width = window.width.checked_div(window.columns)?;
    let height = window.height.checked_div(window.rows)?;
    (width > 0 && height > 0).then(|| FontSize::new(width, height))
}
