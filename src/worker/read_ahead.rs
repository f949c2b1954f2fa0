//! Reads a watch on while its last changes are being committed.
//!
//! An HTTP body hands over one piece each time that it is woken. A worker that turned to its watch only
//! between commits would so find one change, however many were waiting, and make a commit for each.

use std::future::pending;

use futures::{Stream, StreamExt, channel::mpsc, stream::ReadyChunks};

/// Each has all that has come since the last one was taken, up to a limit.
pub type Batches<T> = ReadyChunks<mpsc::Receiver<T>>;

/// Runs `work` on the changes that `watch` brings, of which it reads about `limit` ahead.
pub async fn read_ahead<T, F: Future>(
    watch: impl Stream<Item = T>,
    limit: usize,
    work: impl FnOnce(Batches<T>) -> F,
) -> F::Output {
    let (sender, receiver) = mpsc::channel(limit);
    let read = async {
        // It fails only if the work wants no more.
        _ = watch.map(Ok).forward(sender).await;
        pending().await
    };
    tokio::select! {
        biased;
        never = read => never,
        output = work(receiver.ready_chunks(limit)) => output,
    }
}

#[cfg(test)]
mod tests {
    use futures::stream;
    use tokio::{sync::Notify, task::yield_now};

    use super::*;

    #[tokio::test]
    async fn what_comes_one_by_one_during_a_commit_makes_full_batches() {
        let all_have_come = Notify::new();
        let watch = stream::iter(1..=6).then(async |change| {
            yield_now().await;
            if change == 6 {
                all_have_come.notify_one();
            }
            change
        });
        let work = async |mut batches: Batches<i32>| {
            let first = batches.next().await;
            all_have_come.notified().await;
            (first, batches.collect::<Vec<_>>().await)
        };
        let (first, later) = read_ahead(watch, 4, work).await;
        assert_eq!(first, Some(vec![1]));
        assert_eq!(later, [vec![2, 3, 4, 5], vec![6]]);
    }
}
