//! What a driver's log, or an operator's message, says.

use super::{
    Rule, Symptom,
    blame::Root,
    report::{IN_MAIN_THREAD, Report, since_last_progress},
};
use crate::model::{Cause, Diagnosis, LogLine, OwnRule, PodRole};

/// How many of a log's last lines are the evidence when nothing in it is understood.
const LAST_LINES: usize = 5;
const MATCHING_LINES: usize = 2;

/// Why a process that has failed did so. The exception that ended it outranks earlier errors.
pub fn of_ended_log(log: &[&str], own_rules: &[OwnRule]) -> Diagnosis {
    if let Some(diagnosis) = by_own_rules(log, own_rules) {
        return diagnosis;
    }
    let recent = since_last_progress(log);
    let uncaught = Report::of_uncaught_exception(recent);
    let understood = uncaught.as_ref().and_then(of_report);
    understood.or_else(|| of_report(&Report::of_errors(recent))).unwrap_or_else(|| {
        match uncaught.as_ref().and_then(Root::of) {
            Some(root) => Symptom::Unknown.shown_by(root.own_frame().iter().chain([&root.line])),
            None => Symptom::Unknown.shown_by(last_lines(log)),
        }
    })
}

/// Why a driver that still runs gets nowhere, if its log shows that.
pub fn of_running_log(log: &[LogLine], own_rules: &[OwnRule]) -> Option<Diagnosis> {
    let log = Vec::from_iter(log.iter().map(|line| line.text.as_str()));
    let is_at_work = |line: &&str| line.contains("Starting task") || line.contains("Finished task");
    let idle = &log[log.iter().rposition(is_at_work).map_or(0, |last| last + 1)..];
    // Other threads keep the JVM alive when the main one has ended, or one has run out of memory.
    let is_fatal = |line: &&str| {
        line.starts_with(IN_MAIN_THREAD)
            || (line.starts_with("Exception in thread") && line.contains("OutOfMemoryError"))
    };
    if idle.iter().any(is_fatal) {
        return Some(of_ended_log(idle, own_rules));
    }
    // Spark repeats this for as long as it has no executor. Alone, it only shows a slow start.
    let mut latest = idle.iter().rev().take(200);
    latest.find(|line| line.contains("Initial job has not accepted any resources"))?;
    let errors = Report::of_errors(idle);
    by_own_rules(&errors.lines, own_rules).or_else(|| by_rules(&errors))
}

/// A message can hold all that spark-submit printed. None of the job's code has run there.
pub fn of_message(message: &str) -> Option<Diagnosis> {
    // Most jobs have none, and this is asked whenever one is stored or shown.
    if message.is_empty() {
        return None;
    }
    let lines = Vec::from_iter(message.lines());
    let report = Report::of_uncaught_exception(&lines).unwrap_or_else(|| Report::of_errors(&lines));
    by_rules(&report).filter(|diagnosis| diagnosis.cause != Cause::UserCode)
}

/// The line of a message that comes closest to saying what went wrong.
pub fn telling_line(message: &str) -> &str {
    let innermost = message.lines().rfind(|line| line.starts_with("Caused by: "));
    let outermost =
        || message.lines().find(|line| line.contains("Exception") || line.contains("Error: "));
    innermost.or_else(outermost).unwrap_or(message)
}

/// An admin knows what the lines of the house's own libraries mean, wherever they stand.
pub fn by_own_rules(log: &[&str], own_rules: &[OwnRule]) -> Option<Diagnosis> {
    own_rules.iter().find_map(|own| {
        let line = log.iter().rfind(|line| own.pattern.is_match(line))?;
        let role = Report { lines: vec![line] }.role();
        Some(Rule::from(own).shown_by(role, [line]))
    })
}

pub fn last_lines<'a, 'b>(log: &'b [&'a str]) -> &'b [&'a str] {
    &log[log.len().saturating_sub(LAST_LINES)..]
}

fn of_report(report: &Report) -> Option<Diagnosis> {
    by_rules(report).or_else(|| {
        let root = Root::of(report).filter(Root::is_own_fault)?;
        let evidence = root.own_frame().into_iter().chain([root.line]);
        Some(Symptom::UserCode.rule().shown_by(PodRole::Driver, evidence))
    })
}

/// The evidence is the job's own frame, the first lines that the rule matches, and the innermost exception.
fn by_rules(report: &Report) -> Option<Diagnosis> {
    let messages = Vec::from_iter(report.messages()).join("\n");
    let has_frame = |part: &String| report.lines.iter().any(|line| line.contains(part));
    let mut rules = Rule::all().iter().filter(|rule| rule.frame.as_ref().is_none_or(has_frame));
    let (rule, pattern) = rules.find_map(|rule| {
        Some((rule, rule.pattern.as_ref().filter(|each| each.is_match(&messages))?))
    })?;

    let root = Root::of(report);
    let mut evidence = Vec::from_iter(root.as_ref().and_then(Root::own_frame));
    let matching = messages.lines().filter(|line| pattern.is_match(line)).take(MATCHING_LINES);
    for line in matching.chain(root.map(|root| root.line)) {
        // An exception's message often repeats its cause's.
        if !evidence.iter().any(|told| told.contains(line.trim_start_matches("Caused by: "))) {
            evidence.push(line);
        }
    }
    Some(rule.shown_by(report.role(), evidence))
}
