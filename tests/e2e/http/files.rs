//! Files, up and down.

use std::io::{Read, Write};
use std::net::Shutdown;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use wa_sim::{BOB, Fault, MediaKind, Post};
use wa_tests::Bed;

use super::{EVERYTHING, Gateway, open, rest_of, send};

const FORM: &str = "multipart/form-data; boundary=cut";

/// More than a body that is no file may have.
fn content() -> Vec<u8> {
    let mut content = vec![0; 3 << 20];
    StdRng::seed_from_u64(1).fill_bytes(&mut content);
    content
}

/// As RFC 7578 has it. Each part is the parameters of its disposition, and its content.
fn form(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut body = Vec::new();
    for (parameters, content) in parts {
        body.extend(
            format!("--cut\r\nContent-Disposition: form-data; {parameters}\r\n\r\n").bytes(),
        );
        body.extend([*content, b"\r\n"].concat());
    }
    body.extend(b"--cut--\r\n");
    body
}

#[test]
fn a_file_goes_up_as_a_part_or_as_the_body() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let content = content();
    let body = form(&[
        (r#"name="file"; filename="/home/ana/Plän.bin""#, &content),
        (r#"name="chat""#, b"Bob"),
        (r#"name="text""#, "für dich".as_bytes()),
    ]);
    for is_repeat in [false, true] {
        let request = gateway.request("POST", "messages/send").header("Idempotency-Key", "plan");
        assert_eq!(send(request.header("Content-Type", FORM), &body).item()["replayed"], is_repeat);
    }
    let request = gateway.request("POST", "messages/send?chat=Bob&filename=raw.bin");
    send(request.header("Content-Type", "application/octet-stream"), &content).item();

    let copies = bed.sim.wait_received(2);
    let documents: Vec<_> = copies.iter().map(|copy| bed.sim.download(&copy.message)).collect();
    assert!(documents == [content.clone(), content]);
    let names: Vec<_> = bed.messages("Bob").into_iter().rev().take(2).collect();
    assert_eq!(names[0]["attachments"][0]["filename"], "raw.bin");
    assert_eq!(names[1]["attachments"][0]["filename"], "Plän.bin");
    assert_eq!(copies[0].text.as_deref(), Some("für dich"));
}

#[test]
fn a_file_that_is_cut_off_or_comes_too_often_is_not_sent() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let path = "messages/send?chat=Bob";
    let mut socket = gateway.begin_post(path, "application/octet-stream", 2000);
    socket.write_all(&[7; 1000]).unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    assert!(!rest_of(socket).starts_with("HTTP/1.1 2"));

    let file = (r#"name="file"; filename="a.bin""#, &b"content"[..]);
    let post = |body: &[u8]| send(gateway.request("POST", path).header("Content-Type", FORM), body);
    let whole = form(&[file]);
    post(&whole[..whole.len() - 12]).fails(400, "input.invalid");
    post(&form(&[file; 31])).fails(400, "usage.unknown-option");
    post(&form(&[(r#"name="file""#, b"secret.txt")])).fails(403, "file.denied");
    assert!(bed.sim.received().is_empty());
}

#[test]
fn a_file_comes_down_as_something_that_no_browser_runs() {
    let bed = Bed::linked();
    let content = content();
    let mut message = bed.sim.attach(MediaKind::Document, &content, None);
    let document = message.document_message.get_or_insert_default();
    document.file_name = Some("../ä\"\r\nSet-Cookie: a.html".to_owned());
    document.mimetype = Some("text/html".to_owned());
    bed.receive([&Post::new(BOB, message).with_id("3A01")]);
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let path = "messages/download?chat=Bob&id=3A01";
    let reply = gateway.get(path);
    assert!(reply.status == 200 && reply.body == content);
    assert!(reply.header("content-disposition").unwrap().starts_with("attachment;"));
    assert!(reply.header("content-security-policy").unwrap().starts_with("sandbox"));
    assert_eq!(reply.header("set-cookie"), None);
    let listed = gateway.get("messages/download?chat=Bob&all&list").json(200);
    assert_eq!(listed["items"][0]["message_id"], "3A01");

    bed.sim.fault(Fault::MediaError { status: 500 });
    gateway.get(path).fails(502, "media.host-failed");
    bed.sim.fault(Fault::MediaDamaged);
    let damaged = open(gateway.request("GET", path), b"");
    let is_refused = !damaged.status().is_success();
    assert!(is_refused || damaged.into_body().into_reader().read_to_end(&mut Vec::new()).is_err());
}

#[test]
fn an_export_is_what_the_command_line_prints() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let reply = gateway.get("store/export?format=markdown");
    assert_eq!(reply.header("content-type"), Some("text/markdown; charset=utf-8"));
    let printed = bed.wa(&["store", "export", "--format", "markdown"]).stdout;
    assert_eq!(String::from_utf8(reply.body).unwrap(), printed);
}

#[test]
fn several_parts_are_several_files() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let body = form(&[
        (r#"name="chat""#, b"Bob"),
        (r#"name="file"; filename="a.txt""#, b"first"),
        (r#"name="file"; filename="b.txt""#, b"second"),
    ]);
    send(gateway.request("POST", "messages/send").header("Content-Type", FORM), &body).item();
    for (copy, (name, content)) in
        bed.sim.wait_received(2).iter().zip([("a.txt", "first"), ("b.txt", "second")])
    {
        assert_eq!(copy.message.document_message.file_name.as_deref(), Some(name));
        assert_eq!(bed.sim.download(&copy.message), content.as_bytes());
    }
}
