//! Measuring on a noisy machine: in turns with the floor, by medians, and not while a host steals.

use std::time::{Duration, Instant};

const ROUNDS: usize = 3;
const MOST_STEAL: f64 = 0.05;

/// Repeats `round` until enough have been undisturbed, and gives the median of each figure.
pub async fn medians<const N: usize>(mut round: impl AsyncFnMut() -> [f64; N]) -> [f64; N] {
    let mut kept = Vec::new();
    for _ in 0..3 * ROUNDS {
        let (figures, steal) = with_steal(round()).await;
        if steal <= MOST_STEAL {
            kept.push(figures);
        }
        if kept.len() == ROUNDS {
            return std::array::from_fn(|n| quantile(kept.iter().map(|round| round[n]), 0.5));
        }
    }
    panic!("the host steals more than 5% of the CPU in most rounds; try again later");
}

/// Also gives the share of the processors' time that the host took meanwhile.
pub async fn with_steal<T>(work: impl Future<Output = T>) -> (T, f64) {
    let (stolen, total) = cpu_ticks();
    let result = work.await;
    let (stolen_now, total_now) = cpu_ticks();
    (result, (stolen_now - stolen) / (total_now - total).max(1.0))
}

/// How often two calls take turns in a round, and how often each is made in its turn.
#[derive(Clone, Copy)]
pub struct Turns {
    pub count: usize,
    pub calls: usize,
}

/// Turns of one call each.
impl From<usize> for Turns {
    fn from(count: usize) -> Self {
        Self { count, calls: 1 }
    }
}

/// Reports the median times of two calls that take turns.
pub async fn compare_times(
    what: &str,
    turns: impl Into<Turns>,
    mut measured: impl AsyncFnMut() -> Duration,
    mut floor: impl AsyncFnMut() -> Duration,
) {
    let turns = turns.into();
    let round = async || {
        let (mut ours, mut floors) = (Vec::new(), Vec::new());
        for _ in 0..turns.count {
            for _ in 0..turns.calls {
                ours.push(measured().await);
            }
            for _ in 0..turns.calls {
                floors.push(floor().await);
            }
        }
        [ours, floors].map(|times| quantile(times.into_iter().map(millis), 0.5))
    };
    report(what, "ms", medians(round).await);
}

pub fn report(what: &str, unit: &str, [measured, floor]: [f64; 2]) {
    let digits = if measured >= 100.0 { 0 } else { 2 };
    let ratio = measured / floor;
    println!("| {what} | {measured:.digits$} {unit} | {floor:.digits$} {unit} | {ratio:.2}× |");
}

pub async fn time<T>(work: impl Future<Output = T>) -> Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// Stolen and all ticks so far. Only Linux tells; elsewhere no round is discarded.
fn cpu_ticks() -> (f64, f64) {
    let stat = std::fs::read_to_string("/proc/stat").unwrap_or_default();
    let ticks = Vec::from_iter(stat.split_whitespace().skip(1).take(8).flat_map(str::parse::<f64>));
    (ticks.get(7).copied().unwrap_or(0.0), ticks.iter().sum())
}
