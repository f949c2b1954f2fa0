//! Gets jobs their resources. A create is first claimed in the database, and then sent.

mod queues;
mod retries;
mod sender;

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::Workers;
use sender::Sender;

const POLL: Duration = Duration::from_millis(500);

struct Dispatcher {
    workers: Arc<Workers>,
    sender: Sender,
}

pub async fn run(workers: Arc<Workers>, shutdown: CancellationToken) {
    let dispatcher = Dispatcher { sender: Sender::start(&workers), workers };
    // A pass is never cut short, since a claim without its create would leave the job in doubt.
    tokio::join!(dispatcher.keep_serving(&shutdown), dispatcher.keep_retrying(&shutdown));
    dispatcher.sender.finish().await;
}
