//! A TCP relay that can cut its connections, or let them go silent.

use firesteel::dev::free_port;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Open,
    /// Connections are closed, and new ones refused.
    Cut,
    /// The connections that exist carry nothing ever again, and stay open.
    Silent,
    /// Requests arrive, and a connection is closed in place of its next answer.
    AnswersLost,
}

pub struct Relay {
    pub port: u16,
    flow: watch::Sender<Flow>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(upstream: u16) -> Self {
        let (port, flow) = (free_port(), watch::Sender::new(Flow::Open));
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let task = tokio::spawn(accept(listener, upstream, flow.subscribe()));
        Self { port, flow, _task: AbortOnDropHandle::new(task) }
    }

    pub fn set(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }
}

async fn accept(mut listener: TcpListener, upstream: u16, mut flow: watch::Receiver<Flow>) {
    let address = listener.local_addr().unwrap();
    loop {
        let (mut connections, given) = (JoinSet::new(), flow.clone());
        let serve = async {
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, upstream, given.clone()));
                while connections.try_join_next().is_some() {}
            }
        };
        tokio::select! {
            () = serve => {}
            _ = flow.wait_for(|flow| *flow == Flow::Cut) => {}
        }
        drop((listener, connections));
        _ = flow.wait_for(|flow| *flow != Flow::Cut).await;
        listener = TcpListener::bind(address).await.unwrap();
    }
}

async fn carry(
    mut client: TcpStream,
    upstream: u16,
    mut flow: watch::Receiver<Flow>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let present = flow.clone();
    let answers = async {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = from_server.read(&mut buffer).await?;
            if length == 0 || *present.borrow() == Flow::AnswersLost {
                return std::io::Result::Ok(());
            }
            to_client.write_all(&buffer[..length]).await?;
        }
    };
    tokio::select! {
        ended = tokio::io::copy(&mut from_client, &mut to_server) => return ended.map(drop),
        ended = answers => return ended,
        _ = flow.wait_for(|flow| *flow == Flow::Silent) => {}
    }
    tokio::io::copy(&mut from_client, &mut tokio::io::sink()).await.map(drop)
}
