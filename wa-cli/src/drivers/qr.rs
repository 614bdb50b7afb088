//! A QR code as text and as a PNG.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use qrcode::{Color, EcLevel, QrCode};
use wa_common::{Error, Reason, Result};

use crate::views::{Screen, Style};

const PIXELS_PER_MODULE: usize = 8;

pub struct Code(QrCode);

impl Code {
    /// A screen does not smudge, and the least redundancy keeps the code within 80 columns.
    pub fn new(text: &str) -> Result<Self> {
        QrCode::with_error_correction_level(text, EcLevel::L).map(Self).map_err(Error::bug)
    }

    /// The rows of modules, dark ones true, within a light margin.
    fn rows(&self, margin: usize) -> Vec<Vec<bool>> {
        let width = self.0.width();
        let inside = |at: usize| at.checked_sub(margin).filter(|&at| at < width);
        let is_dark = |x, y| inside(x).zip(inside(y)).is_some_and(|at| self.0[at] == Color::Dark);
        let side = 0..width + 2 * margin;
        side.clone().map(|y| side.clone().map(|x| is_dark(x, y)).collect()).collect()
    }

    /// Two modules to a character. Where colours can be set, it is dark on light in any theme.
    pub fn draw(&self, screen: &mut Screen) {
        for pair in self.rows(2).chunks(2) {
            let cell = |x: usize| match (pair[0][x], pair.get(1).is_some_and(|below| below[x])) {
                (true, true) => '█',
                (true, false) => '▀',
                (false, true) => '▄',
                (false, false) => ' ',
            };
            screen.line([Style::Paper.on((0..pair[0].len()).map(cell).collect::<String>())]);
        }
    }

    fn png(&self) -> io::Result<Vec<u8>> {
        let rows = self.rows(4);
        let side = (rows.len() * PIXELS_PER_MODULE) as u32;
        let pixels = |row: &Vec<bool>| {
            let line = row
                .iter()
                .flat_map(|&is_dark| [if is_dark { 0 } else { u8::MAX }; PIXELS_PER_MODULE]);
            line.collect::<Vec<_>>().repeat(PIXELS_PER_MODULE)
        };
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, side, side);
        encoder.set_color(png::ColorType::Grayscale);
        encoder
            .write_header()?
            .write_image_data(&rows.iter().flat_map(pixels).collect::<Vec<_>>())?;
        Ok(file)
    }

    /// Replaces the file in one step, since a viewer may be watching it. The code holds a secret
    /// of the link, so only its owner can read it.
    pub fn save(&self, path: &Path) -> Result<()> {
        let draft = path.with_added_extension(format!("{}.new", std::process::id()));
        let written = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft);
        let written = written.and_then(|mut file| file.write_all(&self.png()?));
        written.and_then(|()| fs::rename(&draft, path)).map_err(|cause| {
            fs::remove_file(&draft).ok();
            let reason = if cause.kind() == io::ErrorKind::NotFound {
                Reason::FileNotFound
            } else {
                Reason::FileDenied
            };
            Error::new(
                reason,
                format!("{} cannot be written: {cause}. Choose another --qr-file.", path.display()),
            )
        })
    }
}
