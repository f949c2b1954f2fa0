use super::*;
use crate::model::{
    StopCause,
    fixtures::{at, seconds},
};

/// `at(0)` is a whole multiple of 100 s, so this one's times are 100, 200 and so on.
fn every_100_seconds(overlap: Overlap) -> Schedule {
    put("@every 100s", overlap)
}

fn put(cron: &str, overlap: Overlap) -> Schedule {
    let timing =
        Timing { cron: cron.to_owned(), time_zone: String::new(), overlap, catch_up: seconds(250) };
    let definition = Definition {
        version: 1,
        timing,
        owners: Vec::new(),
        creator_groups: Vec::new(),
        spec_version: 1,
        create_time: at(0),
        serial_key: "schedule/s".to_owned(),
        parallel: 1,
        audience: Audience::default(),
    };
    let mut schedule = Schedule {
        name: "s".to_owned(),
        revision: Uuid::nil(),
        target: "etl".to_owned(),
        creator: "token:a".to_owned(),
        definition,
        progress: Progress::default(),
    };
    schedule.begin(None, at(0));
    schedule
}

const JOB: Uuid = Uuid::from_u128(7);

fn live_since(second: i64) -> UnfinishedJob {
    let (target, serial_key) = ("etl".to_owned(), "schedule/s".to_owned());
    UnfinishedJob { id: JOB, target, serial_key, create_time: at(second), has_ended: false }
}

impl Schedule {
    fn step_on(&mut self, second: i64, unfinished: &[UnfinishedJob]) -> Step {
        self.step(unfinished, Duration::ZERO, at(second))
    }

    fn submits(&mut self, second: i64) -> Timestamp {
        let Step::Submit(time) = self.step_on(second, &[]) else { panic!("{self:?}") };
        self.settle(Tick { time, outcome: TickOutcome::Job(JOB) }, at(second));
        time
    }

    fn edit(&mut self, second: i64, edit: impl FnOnce(&mut Definition)) {
        let earlier = self.clone();
        edit(&mut self.definition);
        self.begin(Some(&earlier), at(second));
    }

    fn reasons(&self) -> Vec<&'static str> {
        let reason = |tick: &Tick| match &tick.outcome {
            TickOutcome::Job(_) => "Job",
            TickOutcome::NoJob(reason, _) => reason.into(),
        };
        self.progress.recent.iter().rev().map(reason).collect()
    }
}

fn hold(second: i64) -> Hold {
    Hold { actor: "token:a".to_owned(), time: at(second), message: String::new() }
}

#[test]
fn old_times_are_missed_with_one_announcement_and_the_others_are_caught_up_on() {
    let mut schedule = every_100_seconds(Overlap::Skip);
    let Step::Announce(announcement) = schedule.step_on(550, &[]) else { panic!() };
    assert_eq!((announcement.tick.time, schedule.reasons()), (at(100), vec!["Missed"; 2]));
    assert_eq!(schedule.submits(550), at(300));
    assert_eq!(schedule.step_on(551, &[live_since(550)]), Step::Submit(at(400)));
}

#[test]
fn a_time_meets_an_earlier_job() {
    let moved = UnfinishedJob { target: "old".to_owned(), ..live_since(0) };
    let winding_down = UnfinishedJob { has_ended: true, ..live_since(0) };
    let replace = Step::Stop(
        vec![JOB],
        StopCause::Replaced,
        "replaced by version 1 of schedule s".to_owned(),
    );
    for (overlap, job, expected, due) in [
        (Overlap::Skip, live_since(0), Step::Nothing, 200),
        (Overlap::Skip, winding_down, Step::Submit(at(100)), 100),
        (Overlap::Wait, live_since(0), Step::Submit(at(100)), 100),
        (Overlap::Replace, live_since(0), Step::Submit(at(100)), 100),
        (Overlap::Wait, moved.clone(), Step::Nothing, 101),
        (Overlap::Replace, moved, replace, 101),
    ] {
        let mut schedule = every_100_seconds(overlap);
        assert_eq!((schedule.step_on(100, &[job]), schedule.due_time()), (expected, Some(at(due))));
    }
}

#[test]
fn an_edit_keeps_a_due_time_and_a_pause_and_a_pause_drops_its_times() {
    let mut schedule = every_100_seconds(Overlap::Skip);
    schedule.edit(110, |definition| definition.timing.cron = "@every 200s".to_owned());
    assert_eq!([110, 200].map(|second| schedule.submits(second)), [at(100), at(200)]);

    schedule.pause(hold(210));
    schedule.edit(220, |definition| definition.version = 2);
    assert_eq!((schedule.is_paused(), schedule.due_time()), (true, None));
    schedule.resume(at(610));
    assert_eq!(schedule.due_time(), Some(at(800)));
}

#[test]
fn a_year_of_crashes_is_announced_once_and_leaves_twenty_ticks() {
    let (mut schedule, mut second) = (put("@always", Overlap::Skip), 0);
    let (mut waits, mut announced) = (Vec::new(), Vec::new());
    while second < 365 * 86_400 {
        schedule.submits(second);
        if let Step::Announce(_) = schedule.step_on(second, &[]) {
            announced.push(waits.len() + 1);
        }
        let wait = schedule.due_time().unwrap().duration_since(at(second)).as_secs();
        waits.push(wait);
        second += wait;
    }
    assert_eq!(waits[..10], [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    assert_eq!((announced, schedule.progress.recent.len()), (vec![3], 20));

    schedule.submits(second);
    schedule.step(&[], seconds(600), at(second));
    assert_eq!(schedule.due_time(), Some(at(second + 1)));
}

#[test]
fn a_kept_job_is_replaced_only_for_a_new_spec_and_the_next_waits_for_its_pods() {
    let mut schedule = put("@always", Overlap::Skip);
    schedule.submits(0);
    schedule.edit(5, |definition| definition.owners.clear());
    assert_eq!((schedule.step_on(5, &[live_since(0)]), schedule.due_time()), (Step::Nothing, None));

    schedule.edit(10, |definition| definition.spec_version = 2);
    assert!(matches!(
        schedule.step_on(10, &[live_since(0)]),
        Step::Stop(_, StopCause::Replaced, _)
    ));
    let with_pods = UnfinishedJob { has_ended: true, ..live_since(0) };
    assert!(matches!(schedule.step_on(11, &[with_pods]), Step::Stop(..)));
    assert_eq!(schedule.submits(12), at(12));

    schedule.pause(hold(20));
    assert!(matches!(
        schedule.step_on(20, &[live_since(12)]),
        Step::Stop(_, StopCause::Cancelled, _)
    ));
    assert_eq!((schedule.step_on(21, &[]), schedule.due_time()), (Step::Nothing, None));
}

#[test]
fn each_refused_time_is_announced_but_not_each_refused_restart() {
    for (cron, expected) in [("@every 100s", [true, true]), ("@always", [true, false])] {
        let mut schedule = put(cron, Overlap::Skip);
        let refuse = |second| {
            let Step::Submit(time) = schedule.step_on(second, &[]) else { panic!() };
            schedule.settle(Tick::without_job(time, TickReason::Refused, "no"), at(second))
        };
        assert_eq!([100, 200].map(refuse).map(|announcement| announcement.is_some()), expected);
        assert!(schedule.due_time() > Some(at(200)));
    }
}
