//! What ffmpeg is told to make for each kind of message: the formats that phones send themselves.

use serde::Deserialize;
use wa_common::Result;
use wa_common::media::{MAX_PLAYABLE_BYTES, MAX_STICKER_BYTES};

use super::Format;
use super::workshop::{ORIGINAL, Workshop, find};

const HEIF_DECODER: &str = "heif-convert";
/// JPEG and H.264 have no transparency, and black lines on a clear ground would vanish.
const ON_WHITE: &str = "format=rgba,split[ground][top];[ground]lutrgb=r=255:g=255:b=255:a=255[white];\
                        [white][top]overlay=format=rgb";
/// H.264 needs even sides.
const VIDEO_SIZE: &str = "scale='min(iw,1920)':'min(ih,1920)':force_original_aspect_ratio=decrease,\
                          pad=ceil(iw/2)*2:ceil(ih/2)*2";
const PHOTO_SIZE: &str = "scale='min(iw,4096)':'min(ih,4096)':force_original_aspect_ratio=decrease";
const STICKER_SIZE: &str = "format=bgra,scale=512:512:force_original_aspect_ratio=decrease,\
                            pad=512:512:-1:-1:color=0x00000000";
const H264: &str = "-c:v libx264 -preset veryfast -crf 23 -pix_fmt yuv420p";
const AAC: &str = "-c:a aac -ac 2 -b:a 128k";

/// A file in the workshop.
pub struct Made {
    pub file: &'static str,
    pub is_video: bool,
    pub is_gif: bool,
}

/// `options` have no spaces inside them.
async fn make(workshop: &Workshop<'_>, options: &str, file: &'static str) -> Result<Made> {
    workshop.ffmpeg(workshop.input, &options.split(' ').collect::<Vec<_>>(), file).await?;
    Ok(Made { file, is_video: false, is_gif: false })
}

pub async fn voice(workshop: &Workshop<'_>) -> Result<Made> {
    if Probe::of(workshop).await?.sound().is_none() {
        return Err(workshop.unconvertible("it has no sound"));
    }
    let options = "-map 0:a:0 -c:a libopus -ac 1 -ar 48000 -b:a 32k -application voip";
    make(workshop, options, "voice.ogg").await
}

pub async fn sticker(workshop: &mut Workshop<'_>, format: Format) -> Result<Made> {
    decode_heic(workshop, format).await?;
    let probe = Probe::of(workshop).await?;
    if probe.picture().is_none() {
        return Err(workshop.unconvertible("it has no picture"));
    }
    let encoding = if probe.is_still(format) {
        format!("-vf {STICKER_SIZE} -frames:v 1 -c:v libwebp")
    } else {
        format!("-vf fps=15,{STICKER_SIZE} -t 10 -c:v libwebp_anim -loop 0")
    };
    for quality in [75, 40, 5] {
        let options = format!("-map 0:V:0 {encoding} -quality {quality}");
        let made = make(workshop, &options, "sticker.webp").await?;
        if workshop.size(made.file) <= MAX_STICKER_BYTES {
            return Ok(made);
        }
    }
    Err(workshop.unconvertible("as a sticker it is still larger than 1 MB"))
}

pub async fn photo(workshop: &mut Workshop<'_>, format: Format) -> Result<Made> {
    decode_heic(workshop, format).await?;
    let options =
        format!("-map 0:V:0 -vf {PHOTO_SIZE},{ON_WHITE} -frames:v 1 -pix_fmt yuvj420p -q:v 2");
    make(workshop, &options, "photo.jpg").await
}

/// `None` for a file that phones show as it is.
pub async fn shown(workshop: &mut Workshop<'_>, format: Format) -> Result<Option<Made>> {
    if format == Format::Heic {
        return photo(workshop, format).await.map(Some);
    }
    let probe = Probe::of(workshop).await?;
    let is_small = workshop.size(ORIGINAL) <= MAX_PLAYABLE_BYTES;
    let made = match (probe.picture(), probe.sound()) {
        (Some(_), _) if probe.is_still(format) => photo(workshop, format).await?,
        (Some(picture), _) if picture.codec_name == "gif" => {
            let options =
                format!("-map 0:V:0 -vf {ON_WHITE},{VIDEO_SIZE} {H264} -movflags +faststart");
            Made { is_video: true, is_gif: true, ..make(workshop, &options, "gif.mp4").await? }
        }
        (Some(picture), sound) => {
            let keeps_picture = is_small && picture.is_plain_h264();
            let keeps_sound = sound.is_none_or(|sound| sound.codec_name == "aac");
            if keeps_picture && keeps_sound && format == Format::Mp4 {
                return Ok(None);
            }
            let video =
                if keeps_picture { "-c:v copy" } else { &format!("-vf {VIDEO_SIZE} {H264}") };
            let audio = if keeps_sound { "-c:a copy" } else { AAC };
            let options = format!("-map 0:V:0 -map 0:a:0? {video} {audio} -movflags +faststart");
            Made { is_video: true, ..make(workshop, &options, "video.mp4").await? }
        }
        (None, Some(sound)) => {
            let is_playable = match (probe.format.format_name.as_str(), sound.codec_name.as_str()) {
                ("mp3", "mp3") | ("aac", "aac") | ("ogg", "opus") => true,
                (_, codec) => codec == "aac" && format == Format::Mp4,
            };
            if is_playable && is_small {
                return Ok(None);
            }
            make(workshop, &format!("-map 0:a:0 {AAC} -movflags +faststart"), "audio.m4a").await?
        }
        (None, None) => return Err(workshop.unconvertible("it has no picture and no sound")),
    };
    Ok(Some(made))
}

/// A small JPEG of the first picture of a video in the workshop.
pub async fn poster(workshop: &Workshop<'_>, video: &str) -> Option<Vec<u8>> {
    let size = "scale=320:320:force_original_aspect_ratio=decrease";
    let options = ["-map", "0:V:0", "-vf", size, "-frames:v", "1", "-pix_fmt", "yuvj420p"];
    workshop.ffmpeg(video, &options, "poster.jpg").await.ok()?;
    tokio::fs::read(workshop.path("poster.jpg")).await.ok()
}

/// A phone's HEIC is a grid of tiles, of which most versions of ffmpeg read one or none.
async fn decode_heic(workshop: &mut Workshop<'_>, format: Format) -> Result<()> {
    const DECODED: &str = "decoded";
    if format != Format::Heic {
        return Ok(());
    }
    if find(HEIF_DECODER).is_none() {
        let cause = "HEIC also needs heif-convert, which Debian has in libheif-examples";
        return Err(workshop.unconvertible(cause));
    }
    workshop.run(HEIF_DECODER, &["-q", "98", ORIGINAL, "heic.jpg"], |_| {}).await?;
    // It numbers them where there are several.
    let is_renamed =
        |name: &&str| std::fs::rename(workshop.path(name), workshop.path(DECODED)).is_ok();
    if !["heic.jpg", "heic-1.jpg"].iter().any(is_renamed) {
        return Err(workshop.unconvertible("heif-convert made nothing of it"));
    }
    workshop.input = DECODED;
    Ok(())
}

/// What ffprobe says of a file.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Probe {
    format: Container,
    streams: Vec<Stream>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    format_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stream {
    codec_type: String,
    codec_name: String,
    pix_fmt: String,
    disposition: Disposition,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Disposition {
    attached_pic: u8,
}

impl Probe {
    async fn of(workshop: &Workshop<'_>) -> Result<Self> {
        let entries = "format=format_name:stream=codec_type,codec_name,pix_fmt:stream_disposition=attached_pic";
        let json = workshop.probe(entries).await?;
        serde_json::from_str(&json).map_err(|_| workshop.unconvertible("ffprobe printed no JSON"))
    }

    /// An album's cover is none.
    fn picture(&self) -> Option<&Stream> {
        self.streams.iter().find(|it| it.codec_type == "video" && it.disposition.attached_pic == 0)
    }

    fn sound(&self) -> Option<&Stream> {
        self.streams.iter().find(|stream| stream.codec_type == "audio")
    }

    fn is_still(&self, format: Format) -> bool {
        let name = &self.format.format_name;
        name.ends_with("_pipe") || name == "ico" || format == Format::Avif
    }
}

impl Stream {
    fn is_plain_h264(&self) -> bool {
        self.codec_name == "h264" && ["yuv420p", "yuvj420p"].contains(&self.pix_fmt.as_str())
    }
}
