//! What would make every job of a stored template fail.

use std::sync::LazyLock;

use regex::Regex;

use super::sandbox::{PoolError, Reply, Task, Turn};
use crate::{
    model::{Fault, Faults, Template, did_you_mean},
    operator::DIALECTS,
};

/// More would not be shown, and each costs a comparison with every declared name.
const MOST_UNKNOWN_NAMES: usize = 10;

pub async fn inspect(mut turn: Turn<'_>, template: &Template) -> Result<Faults, PoolError> {
    let mut faults = template.check_parameters();
    let declared = || template.parameters.iter().map(|parameter| parameter.name.as_str());
    turn.send(&[Task::Inspect(template.text.clone())]).await?;
    match turn.reply().await {
        Some(Reply::Fault(fault)) => faults.0.push(Fault { field: "text".into(), ..fault }),
        Some(Reply::Names(names)) if !template.parameters.is_empty() => {
            let unknown = names.iter().filter(|name| !declared().any(|known| known == *name));
            for name in unknown.take(MOST_UNKNOWN_NAMES) {
                let advice = did_you_mean(name, declared())
                    .unwrap_or_else(|| "declare it as a parameter".to_owned());
                faults.add("text", format!("{name} is neither declared nor built in; {advice}"));
            }
        }
        _ => {}
    }
    if faults.0.is_empty() && !may_give_manifest(&template.text) {
        let mut kinds = Vec::from_iter(DIALECTS.map(|dialect| dialect.kind().name().to_owned()));
        kinds.dedup();
        faults.add("text", format!("is no manifest; it needs the kind {}", kinds.join(" or ")));
    }
    Ok(faults)
}

/// Without parameters it cannot be rendered, so this goes by its text.
fn may_give_manifest(text: &str) -> bool {
    static LEFT_TO_AN_EXPRESSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)\bkind["']?\s*:[^\n]*\{[{%]|^\{\{.*\}\}\s*$"#).expect("a valid pattern")
    });
    DIALECTS.iter().any(|dialect| text.contains(dialect.kind().name()))
        || LEFT_TO_AN_EXPRESSION.is_match(text)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_text_must_name_a_kind_of_job_or_leave_that_to_an_expression() {
        let table = [
            ("kind: SparkApplication", true),
            ("{\"kind\": \"{{ kind }}\"}", true),
            ("{{ manifest | tojson }}\n", true),
            ("kind: ConfigMap\ndata: {day: '{{ ds }}'}", false),
            ("- name: table\n  type: string", false),
            ("print('hello')", false),
        ];
        for (text, expected) in table {
            assert_eq!(super::may_give_manifest(text), expected, "{text}");
        }
    }
}
