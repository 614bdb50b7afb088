//! A day's chats that read like real ones. All of it is made up.

use std::io::Cursor;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use image::{ImageFormat, Rgb, RgbImage};
use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, Chat, MediaKind, Person, PhoneChange, Post, Sim};

const MUM: Person = Person::new("Mum", 15550100021);
const JONAS: Person = Person::new("Jonas", 15550100022);
const PRIYA: Person = Person::new("Priya", 15550100023);
const MEI: Person = Person::new("Mei", 15550100024);
const GARAGE: Person = Person::new("Hill Road Garage", 15550100025);

pub fn play(sim: &Sim) -> Result<()> {
    for person in [MUM, JONAS, PRIYA, MEI, GARAGE] {
        sim.change_on_phone(PhoneChange::Contact(person, person.name));
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs().cast_signed();
    let hike = Chat::from(sim.add_old_group("Saturday hike", &[PRIYA, JONAS, MEI]));
    let family = Chat::from(sim.add_old_group("Family", &[MUM, JONAS]));
    let post = |minutes_ago: i64, post: Post| {
        let post = post.at(now - 60 * minutes_ago);
        sim.deliver(&post);
        post
    };
    let say = |minutes_ago, chat: Chat, from, text| {
        post(minutes_ago, Post::text(from, text).in_chat(chat))
    };

    say(310, GARAGE.into(), GARAGE, "Your car is ready. We are open until 18:00.");
    say(305, GARAGE.into(), ACCOUNT, "Thanks, I'll be there at five.");
    say(200, BOOK_CLUB.into(), BOB, "Finished it last night. That ending!");
    say(190, BOOK_CLUB.into(), ALICE, "No spoilers, I have 40 pages left 🙈");
    say(150, family, MUM, "Lunch on Sunday is at one. Who brings dessert?");
    let offer = say(140, family, ACCOUNT, "I'll make the lemon cake.");
    post(139, offer.reaction(MUM, "❤️"));
    say(95, family, JONAS, "Can I bring the dog?");
    post(70, Post::poll(ALICE, "Next meeting?", &["Tuesday", "Thursday"]).in_chat(BOOK_CLUB));
    say(41, MEI.into(), MEI, "Do you still have my tent pegs?");

    say(34, hike, PRIYA, "The forecast says *sun all day*. Shall we do the ridge?");
    let photo = sim.attach(MediaKind::Image, &ridge()?, Some("From the top, last October"));
    let photo = post(31, Post::new(JONAS, photo).in_chat(hike));
    post(30, photo.reaction(MEI, "😍"));
    let question = say(22, hike, MEI, "Which train do we take?");
    let answer = post(20, question.reply(ACCOUNT, "The 8:12. I'll get the tickets."));
    post(19, answer.reaction(PRIYA, "👍"));
    say(4, hike, PRIYA, "Perfect. I'm bringing coffee and _far_ too many sandwiches.");
    sim.wait_delivered();
    Ok(())
}

/// Three ranges of hills under an evening sky.
fn ridge() -> Result<Vec<u8>> {
    let hills =
        [(0.72, 5.0, [28, 66, 58]), (0.58, 8.0, [62, 98, 110]), (0.46, 11.0, [118, 128, 168])];
    let picture = RgbImage::from_fn(640, 320, |x, y| {
        let (x, y) = (x as f32 / 640.0, y as f32 / 320.0);
        let is_below =
            |(level, waves, _): &&(f32, f32, [u8; 3])| y > level + 0.09 * (x * waves + waves).sin();
        Rgb(match hills.iter().find(is_below) {
            Some((.., colour)) => *colour,
            None if (2.0 * (x - 0.72)).hypot(y - 0.24) < 0.12 => [255, 240, 190],
            None => {
                [(140.0 + 220.0 * y) as u8, (170.0 + 50.0 * y) as u8, (230.0 - 160.0 * y) as u8]
            }
        })
    });
    let mut jpeg = Cursor::new(Vec::new());
    picture.write_to(&mut jpeg, ImageFormat::Jpeg)?;
    Ok(jpeg.into_inner())
}
