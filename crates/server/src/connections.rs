//! Accepts connections. `axum::serve` would let a silent client keep one open for ever.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long a connection may take to send a request's head. It outlasts the time for which common proxies keep an
/// idle connection, so that they close it first.
pub const HEAD_TIMEOUT: Duration = Duration::from_secs(130);
/// How long requests under way get to finish at shutdown. Waiting polls answer at once.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub async fn serve(mut listener: TcpListener, router: Router, head_timeout: Duration, shutdown: &CancellationToken) {
    let connections = TaskTracker::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(head_timeout);
    // This builds each route's service now, where a router would otherwise do it for every request.
    let router = TowerToHyperService::new(router.with_state(()));
    while let Some((socket, peer)) = shutdown.run_until_cancelled(Listener::accept(&mut listener)).await {
        _ = socket.set_nodelay(true);
        let router = router.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.call(request)
        });
        let (connection, shutdown) = (http.serve_connection(TokioIo::new(socket), service), shutdown.clone());
        connections.spawn(async move {
            let mut connection = pin!(connection);
            if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                _ = connection.await;
            }
        });
    }
    drop(listener);
    connections.close();
    _ = tokio::time::timeout(SHUTDOWN_GRACE, connections.wait()).await;
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn a_client_that_never_finishes_its_request_is_hung_up_on() {
        let (listener, shutdown) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        client.write_all(b"GET / HTTP/1.1\r\n").await.unwrap();
        tokio::select! {
            () = serve(listener, Router::new(), Duration::from_millis(50), &shutdown) => panic!("the server stopped"),
            read = tokio::time::timeout(Duration::from_secs(20), client.read_u8()) => assert!(read.unwrap().is_err()),
        }
    }
}
