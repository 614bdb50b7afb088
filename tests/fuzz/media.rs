//! A file that is to be sent, or whose sound was received.

use image::ImageFormat;
use wa_common::Result;
use wad_archive::spool::Spool;
use wad_media::Attachment;

use crate::PROFILE;
use crate::fixtures::{mp3, mp4, noise, opus, picture};
use crate::phone_backups::file_of;

pub fn seeds() -> Vec<Vec<u8>> {
    let pictures =
        [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP].map(|it| picture(it, 8, 4));
    let mut short_mp3 = mp3(1);
    short_mp3.truncate(600);
    [&pictures[..], &[opus(1), short_mp3, mp4(64, 48, 3), mp4(0, 0, 3), noise(64)]].concat()
}

pub fn parse(input: &[u8]) -> Result<()> {
    let file = file_of(input);
    wad_media::sound_type(&file);
    let spool = Spool::new(PROFILE.folder.path().to_owned());
    spool.keep("upload".to_owned(), file, input.len() as u64, Default::default());
    let upload = spool.take("upload")?;
    Attachment::examine(&spool, upload, None, None).map(drop)
}
