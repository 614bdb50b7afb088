//! Finds the messages of an exported file that the chat already has.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Import;
use crate::Reader;
use crate::facts::{NewMessage, Who};
use crate::ids::ChatId;
use crate::imported::{Looks, could_be};
use crate::records::Party;
use crate::store::TxResult;
use crate::tables::{ME, NOBODY, Place, id_hash, key_time};

/// Two time zones differ by quarter hours, and by less than this many minutes.
const MAX_SHIFT: i64 = 26 * 60;
/// A shift that this many different texts agree on is no accident.
const PROOF: usize = 3;

pub struct Overlap {
    /// For each message of the file, whether the chat has it.
    pub known: Vec<bool>,
    /// Rows from this very file, read with another time zone or another `--me`.
    pub misread: Vec<Place>,
    /// By how many minutes the file's clock is ahead of the chat's, if it plainly is.
    pub shift: Option<i64>,
}

impl Overlap {
    /// Each row of the chat stands for one message of the file, so that two "ok" stay two.
    pub fn find(reader: &Reader<'_>, import: &Import<'_>) -> TxResult<Self> {
        let mut absent = HashMap::new();
        let mut authors = HashSet::new();
        let mut misread = Vec::new();
        for message in import.messages() {
            let message = message?;
            let author = author(reader, &message)?;
            absent.insert(id_hash(message.id.as_str()), (key_time(message.time), author.no == ME));
            authors.insert(author.no);
        }
        let mut rows = HashMap::<(i64, Looks), Vec<Rc<Party>>>::new();
        for entry in reader.rows(Place::all_in(import.chat.no))? {
            let (place, row) = entry?;
            let id = id_hash(&row.id);
            match absent.get(&id).filter(|_| row.imported) {
                Some(&now) if now == (place.time, row.sender == ME) => {
                    absent.remove(&id);
                }
                Some(_) => misread.push(place),
                None => {
                    let key = (i64::from(place.time / 60), Looks::of(&row.content, row.deleted));
                    rows.entry(key).or_default().push(reader.party(row.sender)?);
                }
            }
        }
        let minute_of: HashMap<_, _> =
            rows.keys().map(|&(minute, looks)| (looks, minute)).collect();
        let (mut known, mut shifts) = (Vec::new(), HashMap::<i64, HashSet<Looks>>::new());
        for message in import.messages() {
            let message = message?;
            let minute = i64::from(key_time(message.time) / 60);
            let looks = Looks::of(&message.content, message.deleted);
            if !absent.contains_key(&id_hash(message.id.as_str())) {
                known.push(true);
                continue;
            }
            let author = author(reader, &message)?;
            let copy = rows.get_mut(&(minute, looks)).and_then(|senders| {
                let same = senders.iter().position(|it| it.id == author.id);
                // An earlier file's author who is not in this one has been renamed since.
                let was_renamed = |it: &Party| {
                    it.id.ends_with(ChatId::IMPORTED_PERSON)
                        && !authors.contains(&it.no)
                        && author.no != ME
                };
                let could =
                    || senders.iter().position(|it| could_be(it, &author) || was_renamed(it));
                let fit = same.or_else(could)?;
                Some(senders.swap_remove(fit))
            });
            known.push(copy.is_some());
            let shift =
                minute_of.get(&looks).map(|other| if copy.is_some() { 0 } else { minute - other });
            if let Some(shift) = shift.filter(|it| it % 15 == 0 && it.abs() <= MAX_SHIFT) {
                shifts.entry(shift).or_default().insert(looks);
            }
        }
        let likeliest = shifts.into_iter().max_by_key(|(shift, texts)| (texts.len(), *shift == 0));
        let shift = likeliest.filter(|(shift, texts)| *shift != 0 && texts.len() >= PROOF);
        Ok(Self { known, misread, shift: shift.map(|(shift, _)| shift) })
    }
}

fn author(reader: &Reader<'_>, message: &NewMessage) -> TxResult<Rc<Party>> {
    match &message.sender {
        Who::Me => reader.party(ME),
        Who::Unknown => reader.party(NOBODY),
        Who::Other(id) => {
            // One that is new has no number yet, and must not pass for nobody.
            Ok(reader
                .party_of(id)?
                .unwrap_or_else(|| Party { no: u32::MAX, ..Party::unknown(id) }.into()))
        }
    }
}
