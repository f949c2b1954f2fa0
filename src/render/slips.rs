//! Mistakes that no parser names, because they look right or change the result quietly.

use std::collections::BTreeSet;

use crate::model::{Fault, nearest, text};

/// Warns of a parameter that the template never names, although it names one much like it. With a
/// default in the template, the job would otherwise run as if nothing had been passed.
pub fn in_parameters<'a>(template: &str, given: impl Iterator<Item = &'a String>) -> Vec<String> {
    let (named, unnamed): (Vec<_>, Vec<_>) =
        given.take(64).partition(|name| template.contains(*name));
    if unnamed.is_empty() {
        return Vec::new();
    }
    let tags = template.split("{{").skip(1).filter_map(|tag| Some(tag.split_once("}}")?.0));
    let words = tags.flat_map(|tag| tag.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let is_free = |word: &&str| word.len() > 3 && !named.iter().any(|name| name == word);
    let words = BTreeSet::from_iter(words.filter(is_free).take(256));
    let warning = |name: &String| {
        let meant = nearest(name, words.iter().copied())?;
        Some(format!(
            "the template does not name the parameter {}; did you mean {meant}?",
            text::quote(name)
        ))
    };
    unnamed.into_iter().filter_map(warning).collect()
}

/// Names a no-break space on or just above a line that could not be parsed. `locate` gives the
/// source line of a line of `text`.
pub fn pasted_space(
    text: &str,
    number: usize,
    locate: impl Fn(usize) -> Option<u32>,
) -> Option<Fault> {
    let mut nearby = (1..).zip(text.lines()).skip(number.saturating_sub(2)).take(2);
    let (number, _) = nearby.find(|(_, line)| line.contains(['\u{a0}', '\u{202f}', '\u{200b}']))?;
    let message =
        "the line holds a no-break or zero-width space, as pasted text often does; retype it";
    Some(Fault::on_line(locate(number), message))
}
