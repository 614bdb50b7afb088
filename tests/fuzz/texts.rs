//! What a person types: a query, and on the phone an answer to a gate.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use wa_common::Result;
use wad_archive::search::excerpt::Excerpt;
use wad_archive::search::matching::Selection;
use wad_archive::search::query::{Query, misspelt_filter, with_prefixes};
use wad_archive::search::ranking::{self, Order};
use wad_workflow::reply;
use wad_workflow::schema::Schema;

use crate::PROFILE;

pub fn queries() -> Vec<Vec<u8>> {
    let queries = [
        "ladder OR key* -mat \"under the pot\" Grüße 你好 🔑",
        "from:Bob in:\"Book club\" after:2025-03-24 before:7d is:starred has:link",
        "(key OR pot) -(is:incoming kind:image) from:me",
    ];
    queries.map(Vec::from).into()
}

pub fn parse_query(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    let now = Timestamp::constant(1_800_000_000, 0).to_zoned_datetime(TimeZone::UTC);
    misspelt_filter(&text, &now);
    with_prefixes(&text);
    let query = Query::parse(&text, &now);
    Excerpt::of([&*text], &query);
    let selection = PROFILE.archive.read(|reader| Selection::resolve(reader, query))?;
    let search =
        PROFILE.search.read(None, |index| ranking::top(index, &selection, Order::Best, None, 3));
    assert_eq!(PROFILE.runtime.block_on(search).err(), None);
    Ok(())
}

pub fn answers() -> Vec<Vec<u8>> {
    ["Yes, please!", "👍🏽", "Seats = 4\nroom=“Blue”\napproved=no\nnote={\"a\":[1]}"]
        .map(Vec::from)
        .into()
}

pub fn parse_answer(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    let properties = json!({
        "approved": {"type": "boolean"},
        "seats": {"type": "integer"},
        "room": {"enum": ["blue", "red"]},
        "name": {"type": "string"},
    });
    let booking = Schema(json!({"type": "object", "properties": properties}));
    for schema in [booking, Schema::approval(), Schema::anything()] {
        reply::reaction(&schema, &text);
        reply::text(&schema, &text).ok();
    }
    Ok(())
}
