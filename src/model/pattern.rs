//! The regular expressions that a template's parameters must match.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};

const PATTERN_BYTES: usize = 1 << 20;
const MOST_KEPT: usize = 32;

/// Compiling one pattern can take as long as all the rest of a submission.
static KEPT: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());

pub fn check(pattern: &str) -> Result<(), String> {
    // Alone too: `a)|(b` is no pattern, but would become one between anchors.
    compile(pattern).and_then(|_| anchored(pattern)).map(drop)
}

/// Whether the whole of `text` matches.
pub fn matches(pattern: &str, text: &str) -> Result<bool, String> {
    Ok(anchored(pattern)?.is_match(text))
}

fn anchored(pattern: &str) -> Result<Arc<Regex>, String> {
    if let Some(compiled) = KEPT.lock().get(pattern) {
        return Ok(compiled.clone());
    }
    let compiled = Arc::new(compile(&format!(r"\A(?:{pattern})\z"))?);
    let mut kept = KEPT.lock();
    if kept.len() == MOST_KEPT {
        kept.clear();
    }
    kept.insert(pattern.to_owned(), compiled.clone());
    Ok(compiled)
}

fn compile(pattern: &str) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(pattern);
    let compiled = builder.size_limit(PATTERN_BYTES).dfa_size_limit(PATTERN_BYTES / 4).build();
    compiled.map_err(|error| format!("is not a usable regular expression: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_compiled_once_and_few_are_kept() {
        assert!(Arc::ptr_eq(&anchored("a+").unwrap(), &anchored("a+").unwrap()));
        for number in (0..100).chain(0..100) {
            let pattern = format!("{number}|x");
            assert_eq!(matches(&pattern, &number.to_string()), Ok(true));
            assert_eq!(matches(&pattern, &format!("{number}x")), Ok(false));
            assert!(KEPT.lock().len() <= 32);
        }
    }
}
