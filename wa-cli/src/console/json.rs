//! JSON as `wa` prints it.

use std::fmt::Write;

use serde_json::Value;

use crate::views::is_hazard;

/// The value and a line end. What could steer a terminal is escaped, so a parser still gets the
/// exact text.
pub fn line(value: &Value, is_pretty: bool) -> String {
    let text =
        if is_pretty { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) };
    let text = text.unwrap_or_default();
    // serde has escaped those below U+0020, so a line end here is part of the layout.
    let needs_escape = |c: char| c >= '\x7f' && is_hazard(c);
    if !text.contains(needs_escape) {
        return text + "\n";
    }
    let escaped = text.chars().fold(String::new(), |mut escaped, c| {
        if needs_escape(c) {
            write!(escaped, "\\u{:04x}", u32::from(c)).unwrap_or_default()
        } else {
            escaped.push(c)
        }
        escaped
    });
    escaped + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_exact_and_harmless() {
        let value = Value::from("\x1b[2J\u{9b}31m\u{202e}gpj.exe\u{2028} 👨‍👩‍👧");
        let printed = line(&value, false);
        assert_eq!(printed, "\"\\u001b[2J\\u009b31m\\u202egpj.exe\\u2028 👨‍👩‍👧\"\n");
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), value);
    }
}
