//! Mentions, Markdown and link previews.

use image::ImageFormat;
use wa_sim::{BOB, Page};
use wa_tests::{Bed, Receiver};

use super::{arrives, fixtures};
use crate::outbox::{cut_link, mend_link};

const MENU: &str = r#"<title>Plain</title><meta property="og:title" content="Fish &amp; chips">
    <meta property="og:description" content="Since 1950"><meta property="og:image" content="photo">"#;

fn html(text: &str) -> Page {
    Page::Content { media_type: "text/html", body: text.into() }
}

#[test]
fn a_mention_is_found_in_any_case_and_script_and_by_any_name() {
    let bed = Bed::linked();
    let tag = format!("@{}", BOB.lid().user);
    for (text, name, shown) in [
        ("你好@Bob请看", "Bob", "你好TAG请看"),
        ("@bob, look", "Bob", "TAG, look"),
        ("@Bob look", "Bob Sample", "TAG look"),
        ("@Bob Sample look", "Bob", "TAG look"),
    ] {
        let send = ["messages", "send", "Book club", text, "--mention", name];
        let body = arrives(&bed, BOB, &send).extended_text_message;
        assert_eq!(body.text, Some(shown.replace("TAG", &tag)));
        assert_eq!(body.context_info.mentioned_jid, [BOB.id()]);
    }
    let answer = bed.wa(&["messages", "send", "Book club", "@Bobby", "--mention", "Bob"]).ok();
    assert!(answer["missing"][0]["why"].as_str().unwrap().contains("no `@`"), "{answer}");
}

#[test]
fn everyone_is_mentioned_only_in_a_group() {
    let bed = Bed::linked();
    let send = ["messages", "send", "Book club", "@Everyone at 8", "--mention-all"];
    let body = arrives(&bed, BOB, &send).extended_text_message;
    assert_eq!(
        (body.text.as_deref(), body.context_info.non_jid_mentions),
        (Some("@all at 8"), Some(1))
    );
    bed.wa(&["messages", "send", "Bob", "@all", "--mention-all"]).fails(2, "write.unsupported");
}

#[test]
fn markdown_becomes_markup_once_also_through_the_outbox() {
    let bed = Bed::linked();
    let send =
        ["messages", "send", "Bob", "# Menu\r\n\r\n* **fish**\r\n* *chips*\r\n", "--markdown"];
    bed.wa(&send).ok();
    cut_link(&bed);
    bed.wa(&[&send[..], &["--queue"]].concat()).ok();
    mend_link(&bed);
    for copy in bed.sim.wait_received(2) {
        assert_eq!(copy.text.as_deref(), Some("*Menu*\n\n- *fish*\n- _chips_"));
    }
}

#[test]
fn a_preview_has_the_pages_title_description_and_picture() {
    let bed = Bed::linked();
    let body = fixtures::picture(ImageFormat::Png, 400, 200);
    bed.sim.host_page("photo", Page::Content { media_type: "image/png", body });
    let link = bed.sim.host_page("short", Page::Redirect(bed.sim.host_page("menu", html(MENU))));
    let text = format!("See {link}.");
    arrives(&bed, BOB, &["messages", "send", "Bob", &text]);
    assert_eq!(bed.sim.page_requests(), 0);

    let sent = arrives(&bed, BOB, &["messages", "send", "Bob", &text, "--preview"]);
    let body = sent.extended_text_message;
    assert_eq!(
        [&body.text, &body.matched_text, &body.title, &body.description].map(Option::as_deref),
        [&text, &link, "Fish & chips", "Since 1950"].map(Some)
    );
    let thumbnail = body.jpeg_thumbnail.as_deref().unwrap();
    let thumbnail = image::load_from_memory_with_format(thumbnail, ImageFormat::Jpeg).unwrap();
    assert_eq!(thumbnail.width(), 2 * thumbnail.height());
}

#[test]
fn no_page_is_fetched_for_a_send_that_a_guard_refuses() {
    let bed = Bed::linked();
    let link = bed.sim.host_page("menu", html(MENU));
    let send = ["messages", "send", "Bob", &link, "--preview"];
    bed.wa(&[&send[..], &["--dry-run"]].concat()).ok();
    bed.settings(r#"permissions."*" = "readonly""#);
    bed.wa(&send).fails(5, "permission.denied");
    bed.settings("sends_per_hour = 1");
    bed.wa(&["messages", "send", "Bob", "first"]).ok();
    bed.wa(&send).fails(8, "limit.hourly");
    bed.settings("");
    bed.wa(&["recipients", "add", "Book club"]).ok();
    assert_ne!(bed.wa(&send).code, 0);
    assert_eq!((bed.sim.page_requests(), bed.sim.received().len()), (0, 1));
}

#[test]
fn a_private_address_is_never_asked_and_the_text_goes_alone() {
    let bed = Bed::linked();
    let private = Receiver::start();
    let by_name = private.url().replace("127.0.0.1", "localhost");
    for (link, why) in [
        (private.url(), "private address"),
        (by_name, "private address"),
        (bed.sim.host_page("away", Page::Redirect(private.url())), "private address"),
        (bed.sim.host_page("blank", html("<p>")), "title"),
        (format!("{}/pages/absent", bed.sim.url()), "error"),
    ] {
        let answer = bed.wa(&["messages", "send", "Bob", &link, "--preview"]).ok();
        assert!(answer["missing"][0]["why"].as_str().unwrap().contains(why), "{answer:#}");
        let copy = bed.sim.wait_for("the text", |sim| {
            sim.received().pop().filter(|it| it.text.as_ref() == Some(&link))
        });
        assert_eq!(copy.message.extended_text_message.title, None);
    }
    let link = bed.sim.host_page("menu", html(&MENU.replace("photo", &private.url())));
    let body =
        arrives(&bed, BOB, &["messages", "send", "Bob", &link, "--preview"]).extended_text_message;
    assert_eq!((body.title.as_deref(), &body.jpeg_thumbnail), (Some("Fish & chips"), &None));
    assert!(private.deliveries().is_empty());
}
