//! Any amount of made-up history, the same on every run, produced a chunk at a time.

use std::sync::LazyLock;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::post::text_message;
use crate::{ACCOUNT, ALICE, ALICE_OTHER, BOB, BOOK_CLUB, Chat, GroupId, Person, Post};

/// In one generated message of every 10,000, starting with the newest.
pub const RARE_WORD: &str = "quokka";
/// In 7 generated messages of every 100.
pub const COMMON_WORD: &str = "meeting";

const CHUNK: usize = 5_000;
/// Up to this many messages stay in the standard chats.
const SMALL: usize = 1_000;
/// From this many messages on, there are 5,000 chats and 20,000 contacts.
const HUGE: usize = 10_000_000;
const MOST_PEOPLE: usize = 20_000;
const GROUP_SIZE: usize = 8;
const FOUR_YEARS: i64 = 4 * 365 * 86_400;
const VOCABULARY: usize = 20_000;

const FREQUENT: &str = "the to you and it is that for in we on have at so can be with will just \
    not see today good time now thanks what when tomorrow home call back work later please know \
    need get come think week morning dinner train photo money weekend tonight office ticket";
const SYLLABLES: [&str; 30] = [
    "ba", "ce", "di", "fo", "gu", "ha", "je", "ki", "lo", "mu", "na", "pe", "ri", "so", "tu", "va",
    "we", "xi", "yo", "zu", "bra", "cle", "dri", "flo", "gru", "sha", "ple", "tri", "sto", "vun",
];

static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let frequent = FREQUENT.split(' ').map(str::to_owned);
    frequent.chain((0..).map(made_up_word)).take(VOCABULARY).collect()
});
static NAMES: LazyLock<Vec<String>> =
    LazyLock::new(|| (1..=MOST_PEOPLE).map(|n| format!("Person {n:03}")).collect());

/// What a history adds to the standard people and chats.
struct Crowd {
    people: usize,
    private_chats: usize,
    groups: usize,
}

/// A history of `messages` messages, all older than `before`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Generated {
    pub messages: usize,
    pub before: i64,
}

impl Generated {
    pub fn chunks(self) -> usize {
        self.messages.div_ceil(CHUNK)
    }

    fn is_large(self) -> bool {
        self.messages > SMALL
    }

    fn crowd(self) -> Crowd {
        match self.messages {
            ..=SMALL => Crowd { people: 0, private_chats: 0, groups: 0 },
            HUGE.. => Crowd { people: MOST_PEOPLE, private_chats: 4_500, groups: 496 },
            _ => Crowd { people: 450, private_chats: 450, groups: 46 },
        }
    }

    /// The people that this history adds to the standard ones.
    pub fn people(self) -> impl Iterator<Item = Person> {
        (0..self.crowd().people).map(person)
    }

    /// Those of them who are in the address book.
    pub fn contacts(self) -> impl Iterator<Item = Person> {
        self.people().take(if self.messages >= HUGE { MOST_PEOPLE } else { 0 })
    }

    /// The groups that it adds, each with its subject and its members beside the account.
    pub fn groups(self) -> impl Iterator<Item = (GroupId, String, Vec<Person>)> {
        (0..self.crowd().groups).map(|n| {
            let members = (0..GROUP_SIZE).map(|member| person(n * GROUP_SIZE + member));
            let id = GroupId(120363000000100000 + n as u64);
            (id, format!("Group {:02}", n + 1), members.collect())
        })
    }

    /// The posts of one chunk. Chunk 0 holds the newest.
    pub fn chunk(self, index: usize) -> impl Iterator<Item = Post> {
        let chats = self.chats();
        let span = if self.is_large() { FOUR_YEARS } else { self.messages as i64 * 600 };
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(index as u64);
        (index * CHUNK..self.messages.min((index + 1) * CHUNK)).map(move |n| {
            // The newest messages go round once, so that no chat is empty.
            let (chat, others) = chats.get(n).unwrap_or_else(|| zipf(&chats, &mut rng));
            let other = others[rng.random_range(0..others.len())];
            let from = if rng.random_ratio(1, 3) { ACCOUNT } else { other };
            let time = self.before - 1 - span * n as i64 / self.messages as i64;
            let message = text_message(sentence(n, &mut rng));
            Post::with_identity(format!("3A6E{n:016X}"), time, from, message).in_chat(*chat)
        })
    }

    /// Every chat with who writes in it, the busiest first.
    fn chats(self) -> Vec<(Chat, Vec<Person>)> {
        let private = |person: Person| (person.into(), vec![person]);
        let mut chats = vec![private(ALICE), (BOOK_CLUB.into(), vec![ALICE, BOB])];
        chats.extend([BOB, ALICE_OTHER].map(private));
        chats.extend(self.groups().map(|(id, _, members)| (id.into(), members)));
        chats.extend(self.people().take(self.crowd().private_chats).map(private));
        chats
    }
}

fn person(n: usize) -> Person {
    Person::new(&NAMES[n], 15550200001 + n as u64)
}

fn sentence(n: usize, rng: &mut Xoshiro256PlusPlus) -> String {
    let length = rng.random_range(3..=14);
    let mut words: Vec<&str> = (0..length).map(|_| zipf(&WORDS, rng).as_str()).collect();
    // 37 and 100 share no factor, which scatters the 7 over each hundred.
    let planted = [(COMMON_WORD, n * 37 % 100 < 7), (RARE_WORD, n.is_multiple_of(10_000))];
    for (word, _) in planted.into_iter().filter(|(_, due)| *due) {
        words.insert(rng.random_range(0..=length), word);
    }
    words.join(" ")
}

/// Picks the item of rank `r` with a chance of about `1 / r`.
fn zipf<'a, T>(items: &'a [T], rng: &mut Xoshiro256PlusPlus) -> &'a T {
    let rank = ((items.len() + 1) as f64).powf(rng.random()) as usize;
    &items[rank.min(items.len()) - 1]
}

fn made_up_word(n: usize) -> String {
    let base = SYLLABLES.len();
    [n, n / base, n / base / base].map(|digit| SYLLABLES[digit % base]).concat()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn all(messages: usize) -> Vec<Post> {
        let history = Generated { messages, before: 1_700_000_000 };
        (0..history.chunks()).flat_map(|index| history.chunk(index)).collect()
    }

    fn count(posts: &[Post], word: &str) -> usize {
        let texts = posts.iter().filter_map(|post| post.message.conversation.as_deref());
        texts.filter(|text| text.contains(word)).count()
    }

    #[test]
    fn a_large_history_has_the_documented_shape() {
        let posts = all(10_100);
        assert_eq!(posts.iter().map(|post| &post.id).collect::<HashSet<_>>().len(), 10_100);
        assert_eq!(posts.iter().map(|post| post.chat).collect::<HashSet<_>>().len(), 500);
        assert_eq!((count(&posts, RARE_WORD), count(&posts, COMMON_WORD)), (2, 707));
        assert!(posts[0].time - posts[10_099].time > 3 * 365 * 86_400);
    }

    #[test]
    fn a_small_history_stays_in_the_standard_chats_and_repeats() {
        let (first, second) = (all(300), all(300));
        assert_eq!(first.iter().map(|post| post.chat).collect::<HashSet<_>>().len(), 4);
        assert!(first.iter().zip(&second).all(|(a, b)| a.message == b.message && a.chat == b.chat));
    }
}
