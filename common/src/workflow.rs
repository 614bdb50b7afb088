//! What both the runner and the daemon know about a workflow file.

use toml_edit::Document;

pub const MAX_FILE_BYTES: usize = 128 << 10;

/// The `name` that a file declares. It is found even where an edit has broken the rest, since a
/// scope that has started no longer depends on its file.
pub fn declared_name(text: &str) -> Option<String> {
    let name_in = |text| Some(Document::parse(text).ok()?.get("name")?.as_str()?.to_owned());
    name_in(text)
        .or_else(|| text.lines().take_while(|line| !line.starts_with('[')).find_map(name_in))
}
