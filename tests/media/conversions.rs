//! Files as ffmpeg makes them, judged by ffprobe on the other side.

use std::fs;

use serde_json::json;
use wa_sim::{ACCOUNT, Fault};
use wa_tests::{Bed, Running};

use crate::{arrives, send_with_ffmpeg, shell, streams};

const TONE: &str = "ffmpeg -v error -f lavfi -i sine=d=4";
const FILM: &str = "ffmpeg -v error -f lavfi -i testsrc=d=2:s=321x241";

#[test]
fn any_sound_becomes_a_voice_note_whose_waveform_follows_its_loudness() {
    let bed = Bed::linked();
    for name in ["a.mp3", "a.flac", "a.m4a", "stereo.opus"] {
        shell(&bed, &format!("{TONE} -af \"volume='gt(t,2)':eval=frame\" -ac 2 {name}"));
        let note = arrives(&bed, &[name, "--voice"]).audio_message;
        assert_eq!((note.ptt, note.seconds), (Some(true), Some(4)), "{name}");
        let stream = &streams(&bed)[0];
        assert_eq!(json!([stream["codec_name"], stream["channels"]]), json!(["opus", 1]));
        // Baileys has 64 bars from 0 to 100.
        let bars = note.waveform.as_deref().unwrap();
        assert_eq!((bars.len(), bars.iter().max()), (64, Some(&100)));
        assert!(
            bars[..30].iter().all(|bar| *bar < 5) && bars[36..62].iter().all(|bar| *bar > 80),
            "{bars:?}"
        );
    }
}

#[test]
fn any_picture_becomes_a_sticker() {
    let bed = Bed::linked();
    shell(&bed, &format!("{FILM} -frames:v 1 a.jpg; {FILM} a.gif"));
    for (name, is_animated) in [("a.jpg", false), ("a.gif", true)] {
        let sticker = arrives(&bed, &[name, "--sticker"]).sticker_message;
        assert_eq!(sticker.is_animated, Some(is_animated));
        assert_eq!(
            shell(&bed, "exiftool -s3 -MIMEType -ImageSize arrived"),
            "image/webp\n512x512\n"
        );
    }
}

#[test]
fn a_video_goes_as_it_is_with_a_thumbnail_whatever_its_brand() {
    let bed = Bed::linked();
    shell(&bed, &format!("{FILM} -s 320x240 -pix_fmt yuv420p -brand XAVC a.mp4"));
    let video = arrives(&bed, &["a.mp4"]).video_message;
    shell(&bed, "cmp a.mp4 arrived");
    let thumbnail = image::load_from_memory(video.jpeg_thumbnail.as_deref().unwrap()).unwrap();
    assert_eq!((video.seconds, thumbnail.width() * 3), (Some(2), thumbnail.height() * 4));
}

#[test]
fn convert_makes_what_phones_show() {
    let bed = Bed::linked();
    shell(
        &bed,
        &format!("{FILM} a.gif; {FILM} -f lavfi -i sine=d=2 -c:v mjpeg -c:a pcm_s16le a.mov"),
    );
    for (name, is_gif, sound) in [("a.gif", true, json!(null)), ("a.mov", false, json!("aac"))] {
        let video = arrives(&bed, &[name, "--convert"]).video_message;
        assert_eq!(
            (video.gif_playback.unwrap_or(false), video.jpeg_thumbnail.is_some()),
            (is_gif, true)
        );
        let streams = streams(&bed);
        assert_eq!(
            json!([streams[0]["codec_name"], streams[0]["pix_fmt"], streams[1]["codec_name"]]),
            json!(["h264", "yuv420p", sound])
        );
    }
    shell(
        &bed,
        &format!(
            "{FILM} -s 320x240 -frames:v 1 a.png; heif-enc -o a.heic a.png; {FILM} -s 320x240 -frames:v 1 a.tiff"
        ),
    );
    for name in ["a.heic", "a.tiff"] {
        let photo = arrives(&bed, &[name, "--convert"]).image_message;
        assert_eq!(
            (photo.mimetype.as_deref(), photo.width, photo.height),
            (Some("image/jpeg"), Some(320), Some(240))
        );
    }
    shell(&bed, &format!("{TONE} a.flac"));
    assert_eq!(
        arrives(&bed, &["a.flac", "--convert"]).audio_message.mimetype.as_deref(),
        Some("audio/mp4")
    );

    let mut command = bed.command(&["pictures", "set", "me", "a.heic"]);
    Running::start(command.env_remove("WA_FFMPEG"), "").finish().ok();
    assert!(bed.sim.picture(ACCOUNT).is_some());
}

#[test]
fn aac_behind_a_tag_is_aac() {
    let bed = Bed::linked();
    shell(
        &bed,
        &format!("{TONE} -metadata title=Tone -write_id3v2 1 a.aac; test $(head -c 3 a.aac) = ID3"),
    );
    let audio = arrives(&bed, &["a.aac"]).audio_message;
    assert_eq!((audio.mimetype.as_deref(), audio.seconds), (Some("audio/aac"), Some(4)));
}

/// ffmpeg gives each Ogg file another serial number.
#[test]
fn a_repeat_of_a_conversion_is_the_same_operation() {
    let bed = Bed::linked();
    shell(&bed, &format!("{TONE} a.wav"));
    let send = ["a.wav", "--voice", "--operation-id", "note"];
    bed.sim.fault(Fault::AckLost);
    send_with_ffmpeg(&bed, &send).fails(14, "outcome.unknown");
    assert_eq!(send_with_ffmpeg(&bed, &send).item()["replayed"], false);
    assert_eq!(send_with_ffmpeg(&bed, &send).item()["replayed"], true);
    let [first, second] = &bed.sim.wait_received(2)[..] else { panic!("a third copy") };
    assert_eq!(first.id, second.id);
}

#[test]
fn a_name_or_a_playlist_makes_ffmpeg_read_nothing_else() {
    let bed = Bed::linked();
    shell(&bed, &format!("{TONE} a.wav; cp a.wav './-i concat:a|b %d.wav'"));
    assert!(arrives(&bed, &["./-i concat:a|b %d.wav", "--voice"]).audio_message.is_set());
    let playlist = format!(
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}/a.wav\n#EXT-X-ENDLIST\n",
        bed.folder().display()
    );
    for content in [&playlist, "ffconcat version 1.0\nfile a.wav\n", "plain words"] {
        fs::write(bed.folder().join("song.mp3"), content).unwrap();
        let error = send_with_ffmpeg(&bed, &["song.mp3", "--voice"]).fails(2, "media.wrong-format");
        assert!(error["message"].as_str().unwrap().contains("--as-file"), "{error}");
    }
    assert_eq!(bed.sim.received().len(), 1);
}
