//! The forms that a setting's value can have.

use toml_edit::Value;

/// What is wrong with a value, in words that follow its key.
pub type Problem = String;

/// A value as `config set` is given it: a number, `true` or `false`, a list in brackets, or else
/// text without quotes.
pub fn typed(text: &str) -> Value {
    let text = text.trim();
    if let Ok(number) = text.parse::<i64>() {
        return number.into();
    }
    match text.parse() {
        Ok(value @ (Value::Array(_) | Value::Boolean(_))) => value,
        _ => text.into(),
    }
}

pub fn number(value: &Value, min: u32) -> Result<u32, Problem> {
    match value.as_integer().map(u32::try_from) {
        Some(Ok(number)) if number >= min => Ok(number),
        _ => Err(format!("takes a whole number from {min}, without quotes")),
    }
}

pub fn switch(value: &Value) -> Result<bool, Problem> {
    value.as_bool().ok_or_else(|| "takes true or false, without quotes".to_owned())
}

/// `form` says which texts `parse` takes.
pub fn text<T>(value: &Value, form: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Problem> {
    value.as_str().and_then(parse).ok_or_else(|| format!("takes {form}"))
}

/// A list of such texts.
pub fn list<T>(
    value: &Value,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, Problem> {
    let wrong = || format!("takes a list in brackets, with each entry {form}");
    let mut parsed = Vec::new();
    for entry in value.as_array().ok_or_else(wrong)? {
        parsed.push(entry.as_str().and_then(&parse).ok_or_else(wrong)?);
    }
    Ok(parsed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permissions::Level;

    #[test]
    fn each_form_is_read_as_it_is_typed() {
        assert_eq!(number(&typed(" 7 "), 1), Ok(7));
        assert_eq!(text(&typed("ask"), "a level", Level::parse), Ok(Level::Ask));
        let levels = list(&typed(r#"["ask", 'deny']"#), "a level", Level::parse);
        assert_eq!(levels, Ok(vec![Level::Ask, Level::Deny]));
    }

    #[test]
    fn a_value_of_another_form_is_refused() {
        assert!(number(&typed("0"), 1).is_err());
        assert!(text(&typed("7"), "a level", Level::parse).is_err());
        for wrong in ["ask", r#"["ask", "maybe"]"#, "[1]", "[ask"] {
            assert!(list(&typed(wrong), "a level", Level::parse).is_err(), "{wrong}");
        }
    }
}
