//! The opt-in check for a real account, run against the simulator.

use image::ImageFormat;
use wa_sim::{ACCOUNT, ALICE, MediaKind, Post};
use wa_tests::{Bed, Running, Terminal};

use crate::writes::fixtures::{opus, picture};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/real-account");

#[test]
fn the_check_for_a_real_account_asks_before_it_starts() {
    let bed = Bed::linked();
    assert_eq!(Running::start(&mut bed.program(SCRIPT), "\n").finish().code, 2);
    assert_eq!((bed.sim.own_copies().len(), bed.sim.linked_devices()), (0, 1));
}

#[test]
fn the_check_for_a_real_account_does_what_it_says() {
    let bed = Bed::linked();
    let channel = bed.sim.create_channel(ALICE, "Weather");
    bed.sim.follow_channel(channel.chat, ACCOUNT);
    bed.sim.keep_on_phone([Post::text(ALICE, "long ago").at(1_600_000_000)]);
    let photo = picture(ImageFormat::Jpeg, 64, 48);
    let voice = opus(3);
    let send_from_phone = |kind, file: &[u8]| {
        bed.sim.deliver(&Post::new(ACCOUNT, bed.sim.attach(kind, file, None)).in_chat(ACCOUNT))
    };

    let mut script = Terminal::start(bed.program(SCRIPT), 200);
    script.type_in("y\ny\ny\ny\nn\ny\n");
    script.wait_for("send a photo");
    let photo_id = send_from_phone(MediaKind::Image, &photo);
    script.type_in("y\ny\n");
    script.wait_for("send a voice note");
    let voice_id = send_from_phone(MediaKind::Voice, &voice);
    script.type_in("y\ny\n");
    script.wait_for("by swiping");
    bed.sim.deliver(&bed.sim.own_copies()[0].post().reply(ACCOUNT, "seen"));
    script.type_in("y\ny\ny\ny\n");
    let (exit, shown) = script.finish();

    assert!(exit == 1 && shown.contains("FAILED: a repeated message id\n"), "{shown}");
    assert_eq!(
        (shown.matches("ok: ").count(), shown.matches("FAILED: ").count()),
        (9, 1),
        "{shown}"
    );
    for part in ["Weather", "long ago", "wa doctor report", "whatsapp-rust"] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
    let copies = bed.sim.own_copies();
    let [note, once, again, file, photo_back, voice_back] = &copies[..] else {
        panic!("{copies:?}")
    };
    assert!(note.id != once.id && once.id == again.id);
    assert_eq!(bed.sim.download(&file.message), b"wa check: a file\n");
    assert_eq!(bed.sim.download(&photo_back.message), photo);
    assert_eq!(photo_back.message.image_message.context_info.stanza_id, Some(photo_id));
    assert_eq!(bed.sim.download(&voice_back.message), voice);
    let audio = &voice_back.message.audio_message;
    assert_eq!((audio.ptt, &audio.context_info.stanza_id), (Some(true), &Some(voice_id)));
    assert!(bed.sim.channel_writes().is_empty());
    assert_eq!((bed.sim.received().len(), bed.sim.linked_devices()), (0, 0));
}
