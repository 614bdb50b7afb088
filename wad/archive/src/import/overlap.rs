//! Finds the messages of an exported file that the chat already has.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use wa_proto::v1::MessageKind;

use super::Import;
use crate::Reader;
use crate::facts::{NewMessage, Who};
use crate::ids::ChatId;
use crate::imported::{Looks, could_be};
use crate::records::Party;
use crate::store::TxResult;
use crate::tables::{ME, NOBODY, PartyNo, Place, id_hash, key_time};

/// Two time zones differ by quarter hours, and by less than this many minutes.
const MAX_SHIFT: i64 = 26 * 60;
/// A shift that this many different texts agree on is no accident.
const PROOF: usize = 3;

pub struct Overlap {
    /// For each message of the file, the row of the chat that stands for it.
    pub known: Vec<Option<Place>>,
    /// Rows that the file tells better: those that came from it when it was read in another way,
    /// and the nameless files of an export without media.
    pub outdated: Vec<Place>,
    /// By how many minutes the file's clock is ahead of the chat's, if it plainly is.
    pub shift: Option<i64>,
}

/// A row that a message of the file may be.
struct Candidate {
    place: Place,
    sender: Rc<Party>,
    file_size: Option<u64>,
    /// It came from an export that had left its file out.
    is_placeholder: bool,
}

/// What a row has to share with the message of its id to be read alike.
#[derive(PartialEq)]
struct Reading {
    time: u32,
    is_own: bool,
    kind: MessageKind,
    looks: Looks,
}

impl Overlap {
    /// Each row of the chat stands for one message of the file, so that two "ok" stay two.
    pub fn find(reader: &Reader<'_>, import: &Import<'_>) -> TxResult<Self> {
        let mut readings = HashMap::new();
        let mut authors = HashSet::new();
        for message in import.messages() {
            let message = message?;
            let author = author(reader, &message)?;
            let reading = Reading {
                time: key_time(message.time),
                is_own: author.no == ME,
                kind: message.content.kind(),
                looks: Looks::of(&message.content, message.deleted),
            };
            readings.insert(id_hash(message.id.as_str()), reading);
            authors.insert(author.no);
        }
        let misdated = misdated(reader, import, &readings)?;

        let mut outdated = Vec::new();
        let mut own_rows = HashMap::new();
        let mut rows = HashMap::<(i64, Looks), Vec<Candidate>>::new();
        for entry in reader.rows(Place::all_in(import.chat.no))? {
            let (place, row) = entry?;
            let id = id_hash(&row.id);
            let looks = Looks::of(&row.content, row.deleted);
            let kind = row.content.kind();
            let reading = Reading { time: place.time, is_own: row.sender == ME, kind, looks };
            if row.imported && readings.get(&id) == Some(&reading) {
                own_rows.insert(id, place);
            } else if (row.imported && readings.contains_key(&id)) || misdated.contains(&place) {
                outdated.push(place);
            } else {
                let file = row.content.file.as_ref();
                rows.entry((i64::from(place.time / 60), looks)).or_default().push(Candidate {
                    place,
                    sender: reader.party(row.sender)?,
                    file_size: file.and_then(|file| file.size),
                    is_placeholder: row.imported && file.is_none_or(|file| file.name.is_none()),
                });
            }
        }

        let minute_of: HashMap<_, _> =
            rows.keys().map(|&(minute, looks)| (looks, minute)).collect();
        let mut known = Vec::new();
        let mut shifts = HashMap::<i64, HashSet<Looks>>::new();
        for message in import.messages() {
            let message = message?;
            if let Some(&place) = own_rows.get(&id_hash(message.id.as_str())) {
                known.push(Some(place));
                continue;
            }
            let minute = i64::from(key_time(message.time) / 60);
            let looks = Looks::of(&message.content, message.deleted);
            let file_size = message.content.file.as_ref().and_then(|file| file.size);
            let author = author(reader, &message)?;
            let copy = match rows.get_mut(&(minute, looks)) {
                Some(candidates) => take_best(candidates, &author, file_size, &authors),
                None => None,
            };
            let shift =
                minute_of.get(&looks).map(|other| if copy.is_some() { 0 } else { minute - other });
            if let Some(shift) = shift.filter(|it| it % 15 == 0 && it.abs() <= MAX_SHIFT) {
                shifts.entry(shift).or_default().insert(looks);
            }
            match copy {
                Some(copy) if copy.is_placeholder && file_size.is_some() => {
                    outdated.push(copy.place);
                    known.push(None);
                }
                copy => known.push(copy.map(|copy| copy.place)),
            }
        }
        let likeliest = shifts.into_iter().max_by_key(|(shift, texts)| (texts.len(), *shift == 0));
        let shift = likeliest.filter(|(shift, texts)| *shift != 0 && texts.len() >= PROOF);
        Ok(Self { known, outdated, shift: shift.map(|(shift, _)| shift) })
    }
}

/// The rows that came from the file when its dates were read in another way.
fn misdated(
    reader: &Reader<'_>,
    import: &Import<'_>,
    readings: &HashMap<u64, Reading>,
) -> TxResult<HashSet<Place>> {
    let mut misdated = HashSet::new();
    if import.chat.chat.imported_through == 0 {
        return Ok(misdated);
    }
    for mut ids in import.other_readings() {
        ids.retain(|id| !readings.contains_key(&id_hash(id.as_str())));
        let mut places = Vec::new();
        for id in &ids {
            let rows = reader.rows_with_id(import.chat.no, id.as_str())?;
            places.extend(rows.into_iter().filter(|(_, row)| row.imported).map(|(place, _)| place));
        }
        // A few may be the same greeting on another day.
        let is_no_accident = places.len() > 1 || import.chat.chat.messages == 1;
        if is_no_accident && places.len() * 2 > ids.len() {
            misdated.extend(places);
        }
    }
    Ok(misdated)
}

/// Takes out the row of the same file, or else of the same author, or else of one who could be.
fn take_best(
    candidates: &mut Vec<Candidate>,
    author: &Party,
    file_size: Option<u64>,
    authors: &HashSet<PartyNo>,
) -> Option<Candidate> {
    // An earlier file's author who is not in this one has been renamed since.
    let was_renamed = |it: &Party| {
        it.id.ends_with(ChatId::IMPORTED_PERSON) && !authors.contains(&it.no) && author.no != ME
    };
    let could_fit = |it: &Candidate| could_be(&it.sender, author) || was_renamed(&it.sender);
    let mut best = None;
    if file_size.is_some() {
        best = candidates.iter().position(|it| it.file_size == file_size && could_fit(it));
    }
    let best = best
        .or_else(|| candidates.iter().position(|it| it.sender.id == author.id))
        .or_else(|| candidates.iter().position(could_fit))?;
    Some(candidates.remove(best))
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
