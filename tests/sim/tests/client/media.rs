//! Files, up and down, and asking the phone for one that expired.

use wa_sim::*;
use whatsapp_rust::download::MediaType;
use whatsapp_rust::wacore::media_retry::{
    build_media_retry_receipt, encrypt_media_retry_receipt, parse_media_retry_notification,
};
use whatsapp_rust::{MediaRetryResult, NodeFilter, UploadOptions};

use crate::device::Device;

#[test]
fn a_download_works_after_each_kind_of_failure() {
    let device = Device::ready();
    let file = vec![7; 600_000];
    let image = device.sim.attach(MediaKind::Image, &file, None).image_message.unwrap();
    for fault in [Fault::MediaError { status: 500 }, Fault::MediaCut, Fault::MediaDamaged] {
        device.sim.fault(fault);
        assert!(device.run(device.client.download(&image)).is_err(), "{fault:?}");
    }
    assert_eq!(device.run(device.client.download(&image)).unwrap(), file);
}

#[test]
fn a_phone_opens_an_uploaded_file() {
    let device = Device::ready();
    let upload = || {
        device.run(device.client.upload(b"pages".into(), MediaType::Document, UploadOptions::new()))
    };
    device.sim.fault(Fault::UploadError { status: 500 });
    assert!(upload().is_err());
    let message = whatsapp_rust::media::document_message(upload().unwrap(), Default::default());
    device.run(device.client.send_message(BOB.pn(), message)).unwrap();
    assert_eq!(device.sim.download(&device.sim.wait_received(1)[0].message), b"pages");
}

#[test]
#[should_panic(expected = "the file's hash is wrong")]
fn a_phone_notices_a_wrong_hash() {
    let sim = Sim::start();
    let mut message = sim.attach(MediaKind::Video, b"frames", None);
    message.video_message.get_or_insert_default().file_sha256 = Some(vec![0; 32]);
    sim.download(&message);
}

#[test]
fn the_phone_gives_each_answer_for_an_expired_file() {
    let device = Device::ready();
    let post = Post::new(ALICE, device.sim.attach(MediaKind::Image, b"pixels", None));
    let id = device.sim.deliver(&post.clone().in_chat(BOOK_CLUB));
    device.sim.expire(&post.message, 410);
    let mut image = post.message.image_message.unwrap();
    assert!(device.run(device.client.download(&image)).is_err());
    // The client's own request goes to its device, which the simulator refuses.
    let (client, key) = (&device.client, image.media_key.clone().unwrap());
    let (phone, author) = (wa_sim::ACCOUNT.pn(), ALICE.lid());
    let ask = || {
        let (sealed, iv) = encrypt_media_retry_receipt(&key, &id).unwrap();
        let request = build_media_retry_receipt(
            &phone,
            &id,
            &BOOK_CLUB.jid(),
            false,
            Some(&author),
            &sealed,
            &iv,
        );
        let answer = client.wait_for_node(NodeFilter::tag("notification").attr("id", &id));
        device.run(client.send_node(request)).unwrap();
        parse_media_retry_notification(device.run(answer).unwrap().get(), &key)
    };
    for (answer, expected) in [
        (Reupload::NotOnPhone, "Ok(NotFound"),
        (Reupload::NotFound, "Ok(NotFound"),
        (Reupload::CannotDecrypt, "Ok(DecryptionError"),
        (Reupload::Failed, "Ok(GeneralError"),
        (Reupload::Unreadable, "Err("),
        (Reupload::DeadLink, "Ok(Success"),
    ] {
        device.sim.fault(Fault::Reupload { answer });
        assert!(format!("{:?}", ask()).starts_with(expected), "{answer:?}");
    }
    let Ok(MediaRetryResult::Success { direct_path }) = ask() else { panic!("no new copy") };
    image.direct_path = Some(direct_path);
    assert_eq!(device.run(device.client.download(&image)).unwrap(), b"pixels");
    assert_eq!(device.sim.reupload_requests().len(), 7);
    device.sim.wait_delivered();
}
