//! Serves the latest page. One thread takes all clients, and waits for none.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::SharedPage;
use crate::report::exposition;

/// One more closes the oldest connection, so those that linger cannot keep a new one out.
pub const MAX_CLIENTS: usize = 128;
/// A connection that finds the kernel's queue full tries again only after a second.
const BACKLOG: u32 = 4096;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Prometheus gives up after as long.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
/// After a failure to accept, such as for lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

type Latest = watch::Receiver<Option<SharedPage>>;

pub struct Server {
    /// With the port that the kernel chose, if 0 was asked for.
    pub address: SocketAddr,
    latest: watch::Sender<Option<SharedPage>>,
}

impl Server {
    /// Clients wait for the first page. The thread lives as long as the process.
    pub fn start(address: SocketAddr) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { listen(address) })?;
        let address = listener.local_addr()?;
        let (latest, pages) = watch::channel(None);
        let serve = move || runtime.block_on(accept_clients(listener, pages));
        std::thread::Builder::new().name("server".into()).spawn(serve)?;
        Ok(Self { address, latest })
    }

    pub fn publish(&self, page: SharedPage) {
        self.latest.send_replace(Some(page));
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept_clients(listener: TcpListener, mut latest: Latest) {
    if latest.wait_for(Option::is_some).await.is_err() {
        return;
    }
    let mut clients: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            clients.pop_front().inspect(JoinHandle::abort);
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        clients.retain(|client| !client.is_finished());
        if clients.len() == MAX_CLIENTS {
            clients.pop_front().inspect(JoinHandle::abort);
        }
        clients.push_back(tokio::spawn(serve_client(stream, latest.clone())));
        // In a flood of connections, each still gets its turn before it is the oldest.
        tokio::task::yield_now().await;
    }
}

async fn serve_client(stream: TcpStream, latest: Latest) {
    let service = service_fn(|request| {
        // The lock is released before the text is made, so the sampler never waits for that.
        let page = latest.borrow().clone();
        std::future::ready(Ok::<_, Infallible>(respond(&request, page)))
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    match tokio::time::timeout(CONNECTION_TIMEOUT, connection).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => log::debug!("a client failed: {error}"),
        Err(_) => log::debug!("a client was too slow"),
    }
}

fn respond(request: &Request<Incoming>, page: Option<SharedPage>) -> Response<SharedBody> {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let signpost = Bytes::from_static(b"pmcwatch answers GET /metrics\n");
    let (status, text) = match (request.uri().path(), page) {
        _ if !is_read => (StatusCode::METHOD_NOT_ALLOWED, signpost),
        ("/metrics", Some(page)) => (StatusCode::OK, Bytes::clone(&page)),
        ("/", _) => (StatusCode::OK, signpost),
        _ => (StatusCode::NOT_FOUND, signpost),
    };
    let mut response = Response::new(SharedBody(Some(text)));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(exposition::CONTENT_TYPE));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}

/// hyper takes a `String` as a body, but that would be a copy of the page for each client.
struct SharedBody(Option<Bytes>);

impl Body for SharedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.take().map(|text| Ok(Frame::data(text))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.as_ref().map_or(0, |text| text.len() as u64))
    }
}
