//! Imports point down the layers, as `docs/architecture.md` has them.

use std::{fs, path::Path};

use regex::Regex;

/// Each module of `src/` with what it must never name.
const FORBIDDEN: [(&str, &str); 9] = [
    ("api", "worker store cluster render webhook oidc operator diagnosis sqlx kube"),
    ("worker", "api proto tonic sqlx kube"),
    ("service", "api worker proto tonic axum sqlx kube"),
    ("render", "api worker service store cluster proto"),
    ("store", "api worker service render cluster operator proto"),
    ("cluster", "api worker service render store proto"),
    ("diagnosis", "api worker service render store cluster proto"),
    ("operator", "api worker service render store cluster diagnosis proto"),
    ("model", "api worker service render store cluster diagnosis operator proto"),
];

fn sources(folder: &Path) -> Vec<(String, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let of_one = |path: &Path| match path.extension() {
        None => sources(path),
        Some(ending) if ending == "rs" => {
            vec![(path.display().to_string(), fs::read_to_string(path).unwrap())]
        }
        Some(_) => Vec::new(),
    };
    paths.flat_map(|path| of_one(&path)).collect()
}

#[test]
fn no_module_names_one_that_it_must_not_know() {
    let mut found = Vec::new();
    for (module, forbidden) in FORBIDDEN {
        let names = forbidden.replace(' ', "|");
        // At the start of a path or of a line in `use crate::{…}`, or after `crate::`.
        let mention = format!(r"(?m)(^use |^    |crate::\{{?)({names})(::|;)");
        let mention = Regex::new(&mention).unwrap();
        for (path, text) in sources(&Path::new("src").join(module)) {
            found.extend(
                mention.find(&text).map(|name| format!("{path}: {}", name.as_str().trim())),
            );
        }
    }
    assert_eq!(found, [""; 0]);
}
