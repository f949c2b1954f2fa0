//! Text that comes from outside: files that people save, and messages of other programs.

use std::{borrow::Cow, error::Error, time::Duration};

use jiff::{SignedDuration, Span, SpanRelativeTo};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use super::limits;

/// What cannot stand as it is in one part of a URL.
pub const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Decodes a file as an editor or a Windows shell saved it: UTF-8, or UTF-16 with a byte order
/// mark, and any line ends.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(bytes);
    let text = normalize(&text);
    let (culprit, problem) = if has_errors {
        (char::REPLACEMENT_CHARACTER, format!("is not valid {}", encoding.name()))
    } else {
        ('\0', "holds a NUL character".to_owned())
    };
    match text.lines().position(|line| line.contains(culprit)) {
        Some(index) => Err(format!("line {} {problem}; save the file as UTF-8", index + 1)),
        None => Ok(text.into_owned()),
    }
}

/// Drops a byte order mark and turns every line end into `\n`.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Checks that a caller's text is at most `bytes` long, and one that Postgres can store.
pub fn check_storable(text: &str, bytes: usize) -> Result<(), String> {
    if text.contains('\0') {
        return Err("holds a NUL character; remove it, and save files as UTF-8".to_owned());
    }
    match bytes {
        _ if text.len() <= bytes => Ok(()),
        ..1024 => Err(format!("is longer than the limit of {bytes} bytes; shorten it")),
        _ => Err(format!("is longer than the limit of {} KiB; shorten it", bytes / 1024)),
    }
}

/// Makes another program's message fit to store: bounded, and without NUL, which Postgres refuses.
pub fn storable(message: &str) -> String {
    cut(&message.replace('\0', "\u{fffd}"), limits::STATUS_MESSAGE_BYTES).into_owned()
}

/// An error's message, followed by that of the error at the bottom of its sources.
pub fn with_root_cause(error: &dyn Error) -> String {
    let (message, root) = (error.to_string(), root_cause(error));
    if message.contains(&root) { message } else { format!("{message}: {root}") }
}

pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Cuts `text` to at most `bytes`, ending it with an ellipsis if anything was lost.
pub fn cut(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end]).into()
}

/// Quotes a user's value for a message: short, and with control characters spelled out.
pub fn quote(value: &str) -> String {
    format!("{:?}", cut(value, 80))
}

/// Why Spark would ignore `key`, with the key that was probably meant.
pub fn not_a_spark_property(key: &str) -> String {
    let is_hadoops =
        ["fs.", "dfs.", "hive.", "mapreduce.", "parquet."].iter().any(|p| key.starts_with(p));
    let meant = match key.split_once('.') {
        Some((first, rest)) if super::nearest(first, ["spark"]).is_some() => {
            format!("spark.{rest}")
        }
        _ if is_hadoops => format!("spark.hadoop.{key}"),
        _ => format!("spark.{key}"),
    };
    format!(
        "Spark ignores a property that does not begin with \"spark.\"; did you mean {}?",
        quote(&meant)
    )
}

/// Whether Kubernetes takes `name` for a namespace, or for the name of one of our resources.
pub fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && name.trim_matches('-') == name
}

pub const PLAIN_NAME: &str = "a name takes 1 to 63 letters, digits, dots, dashes and underscores";

/// The names of targets, clusters and tokens appear in callers' names, metrics and commands.
pub fn is_plain_name(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Spells out the characters that would move the cursor, change a terminal or reorder the line.
pub fn safe(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_unsafe(letter) {
            escaped.extend(letter.escape_default());
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

pub fn is_unsafe(letter: char) -> bool {
    let reorders = matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (letter.is_control() && letter != '\t')
}

/// Reads a duration such as `90s`, `1h30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    text.parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .ok()
        .filter(|duration| *duration <= limits::LONGEST_DURATION)
        .ok_or_else(|| format!("{} is not a duration; write it like 90s, 12h or 7d", quote(text)))
}

/// Spells a duration as [`parse_duration`] reads it.
pub fn spell_duration(duration: Duration) -> String {
    const DAY: u64 = 24 * 60 * 60;
    match duration.as_secs() {
        seconds
            if seconds >= DAY && seconds.is_multiple_of(DAY) && duration.subsec_nanos() == 0 =>
        {
            format!("{}d", seconds / DAY)
        }
        _ => format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_spelled_in_days_only_if_that_loses_nothing() {
        let spell = |text| spell_duration(parse_duration(text).unwrap());
        assert_eq!(["48h", "1d2us"].map(spell), ["2d", "24h 2µs"]);
    }

    #[test]
    fn files_read_alike_however_they_were_saved() {
        let saved: [&[u8]; 5] = [
            b"a: \xc3\xa9\nb",
            b"\xef\xbb\xbfa: \xc3\xa9\r\nb",
            b"a: \xc3\xa9\rb",
            b"\xff\xfea\0:\0 \0\xe9\0\r\0\n\0b\0",
            b"\xfe\xff\0a\0:\0 \0\xe9\0\n\0b",
        ];
        for bytes in saved {
            assert_eq!(decode(bytes).unwrap(), "a: é\nb");
        }
        assert_eq!(
            decode(b"a\nb: \xe9").unwrap_err(),
            "line 2 is not valid UTF-8; save the file as UTF-8"
        );
        assert_eq!(
            decode(b"a\n\0").unwrap_err(),
            "line 2 holds a NUL character; save the file as UTF-8"
        );
    }

    #[test]
    fn messages_are_cut_between_characters() {
        assert_eq!(cut("ééééé", 8), "éé…");
        assert_eq!(storable(&"x\0".repeat(20_000)).len(), 16 * 1024);
    }

    #[test]
    fn durations_round_trip() {
        for (text, seconds) in [("7d", 604_800), ("1h 30m", 5400), ("0s", 0)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)));
            assert_eq!(spell_duration(Duration::from_secs(seconds)), text);
        }
        for text in ["30", "-1h", "1mo", "soon"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
