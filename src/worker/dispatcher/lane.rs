//! The pace of creates. Each namespace of each cluster has a lane of its own, so one whose creates
//! hang or are refused holds up no other.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    cluster::Cluster,
    model::{Explanation, Refusal},
    store::{Signal, Store},
};

/// A slow lane holds at most this many jobs back from a target's other clusters.
pub const CREATES_PER_LANE: usize = 96;
/// No more are claimed until only this many are under way: a claim of one costs as much as of many.
const REFILL_AT: usize = CREATES_PER_LANE / 3;
/// For this long after a quota has refused, creates go singly. Of several at once, the last could
/// win the room that the first has waited for.
const SINGLE_FILE_TIME: Duration = Duration::from_mins(1);

pub struct Lane {
    pub cluster: Arc<Cluster>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    under_way: usize,
    /// After a refusal the lane waits as a whole, so that its order holds.
    cooling: Option<(Instant, Explanation)>,
    single_file_until: Option<Instant>,
}

impl State {
    fn is_single_file(&self) -> bool {
        self.single_file_until > Some(Instant::now())
    }
}

impl Lane {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, state: Mutex::default() }
    }

    /// How many more creates may be claimed now.
    pub fn room(&self) -> usize {
        let (is_settled, state) = (self.cluster.is_settled(), self.state.lock());
        if !is_settled || state.under_way > REFILL_AT {
            0
        } else if state.is_single_file() {
            usize::from(state.under_way == 0)
        } else {
            CREATES_PER_LANE - state.under_way
        }
    }

    pub fn is_busy(&self) -> bool {
        self.state.lock().under_way > 0
    }

    /// Why nothing must be sent just now.
    pub fn cooling(&self) -> Option<Explanation> {
        let state = self.state.lock();
        let (until, wait) = state.cooling.as_ref()?;
        // The refusal stands while the one create that tests it is under way.
        let is_tested = state.is_single_file() && state.under_way > 0;
        (*until > Instant::now() || is_tested).then(|| wait.clone())
    }

    pub fn refused(&self, refusal: &Refusal, tries: u32) {
        let (now, mut state) = (Instant::now(), self.state.lock());
        state.cooling = Some((now + refusal.delay(tries), refusal.wait.clone()));
        if refusal.keeps_place(tries) {
            state.single_file_until = Some(now + SINGLE_FILE_TIME);
        }
    }
}

/// One create that is under way. The place is given back even if the create panics.
pub struct Place {
    lane: Arc<Lane>,
    store: Store,
}

impl Place {
    pub fn take(lane: &Arc<Lane>, store: &Store) -> Self {
        lane.state.lock().under_way += 1;
        Self { lane: lane.clone(), store: store.clone() }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.lane.state.lock();
        state.under_way -= 1;
        if state.under_way == REFILL_AT || state.is_single_file() {
            self.store.signals().raise(Signal::Room);
        }
    }
}
