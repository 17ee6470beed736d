//! The server: one thread that accepts, and one for each connection.

use std::collections::HashMap;
use std::io::{BufReader, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::response::Delivery;
use crate::{Received, Response};

/// A scripted server on a free loopback port. It stops when dropped, and if its script panicked,
/// the drop panics too, so that an assertion in a script fails the test.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    script: Box<dyn Fn(&Received) -> Response + Send + Sync>,
    state: Mutex<State>,
    stopping: Condvar,
}

#[derive(Default)]
struct State {
    received: Vec<Received>,
    connections: HashMap<usize, Arc<TcpStream>>,
    running: usize,
    most_running: usize,
    panicked: bool,
    stopped: bool,
}

impl Server {
    /// Answers every request, whatever its path, with what `script` returns.
    pub fn start(script: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let (script, state, stopping) = (Box::new(script), Mutex::default(), Condvar::new());
        let shared = Arc::new(Shared { script, state, stopping });
        let theirs = Arc::clone(&shared);
        Self { address, shared, acceptor: Some(thread::spawn(move || theirs.accept(&listener))) }
    }

    /// Gives these responses in order, and the last one from then on.
    pub fn sequence(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses: Vec<_> = responses.into_iter().collect();
        let last = responses.len().checked_sub(1).expect("at least one response");
        Self::start(move |request| responses[request.index.min(last)].clone())
    }

    /// The address to configure, such as `http://127.0.0.1:40123/v1`.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Every request so far, in order of arrival.
    pub fn received(&self) -> Vec<Received> {
        self.shared.state().received.clone()
    }

    /// How many requests have arrived.
    pub fn count(&self) -> usize {
        self.shared.state().received.len()
    }

    /// The most requests that were waiting for their answers at one time.
    pub fn peak_concurrency(&self) -> usize {
        self.shared.state().most_running
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut state = self.shared.state();
        state.stopped = true;
        for connection in state.connections.values() {
            let _ = connection.shutdown(Shutdown::Both);
        }
        let panicked = state.panicked;
        drop(state);
        self.shared.stopping.notify_all();
        // Only a connection wakes a thread that is blocked in `accept`.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            let _ = acceptor.join();
        }
        assert!(!panicked || thread::panicking(), "the server's script panicked");
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for (id, stream) in listener.incoming().enumerate() {
            let mut state = self.state();
            if state.stopped {
                return;
            }
            let Ok(stream) = stream.map(Arc::new) else { continue };
            state.connections.insert(id, Arc::clone(&stream));
            let shared = Arc::clone(&self);
            thread::spawn(move || {
                shared.serve(&stream);
                shared.state().connections.remove(&id);
            });
        }
    }

    fn serve(&self, mut stream: &TcpStream) {
        let _ = stream.set_nodelay(true);
        let mut reader = BufReader::new(stream);
        while let Some(mut request) = Received::read(&mut reader) {
            let response = self.answer(&mut request);
            if stream.write_all(&response.render(&request)).is_err() {
                return;
            }
            match response.delivery {
                Delivery::Whole => {}
                Delivery::Close | Delivery::HalfThenClose => return,
                Delivery::Hang | Delivery::HalfThenHang => return self.sleep(Duration::MAX),
            }
        }
    }

    /// Records the request, runs the script and waits out its delay.
    fn answer(&self, request: &mut Received) -> Response {
        let mut state = self.state();
        request.index = state.received.len();
        state.received.push(request.clone());
        state.running += 1;
        state.most_running = state.most_running.max(state.running);
        drop(state);
        let response = catch_unwind(AssertUnwindSafe(|| (self.script)(request)));
        let response = response.unwrap_or_else(|_| {
            self.state().panicked = true;
            Response::error(400, "the server's script panicked")
        });
        self.sleep(response.delay);
        self.state().running -= 1;
        response
    }

    /// Sleeps, but no longer than the server runs.
    fn sleep(&self, time: Duration) {
        drop(self.stopping.wait_timeout_while(self.state(), time, |state| !state.stopped));
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::sync::Barrier;

    use serde_json::{Value, json};

    use super::*;

    fn send(server: &Server, body: &Value) -> TcpStream {
        let (mut stream, body) = (TcpStream::connect(server.address).unwrap(), body.to_string());
        let head = format!("POST /v1/x HTTP/1.1\r\nX-Y: z\r\nContent-Length: {}", body.len());
        write!(stream, "{head}\r\n\r\n{body}").unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        stream
    }

    fn answer(mut stream: TcpStream) -> String {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        text
    }

    #[test]
    fn requests_are_recorded_and_answered() {
        let server = Server::start(|request| Response::text(request.last_user().to_uppercase()));
        let said = |role, content| json!({"role": role, "content": content});
        let body = json!({
            "messages": [said("system", "s"), said("user", "a"), said("user", "b")],
            "tools": [{"function": {"name": "search"}}],
            "response_format": {"json_schema": {"name": "judgement"}},
        });
        assert!(answer(send(&server, &body)).contains(r#""content":"B""#));
        let request = &server.received()[0];
        assert_eq!((request.system(), request.text()), ("s".into(), "s\na\nb".into()));
        assert_eq!((request.header("x-y"), request.schema_name()), (Some("z"), Some("judgement")));
        assert_eq!(request.tool_names(), ["search"]);
    }

    #[test]
    fn requests_are_served_at_once() {
        let all_here = Barrier::new(3);
        let server = Server::start(move |_| Response::text(format!("{:?}", all_here.wait())));
        for stream in [(); 3].map(|()| send(&server, &json!({}))) {
            assert!(answer(stream).starts_with("HTTP/1.1 200"));
        }
        assert_eq!(server.peak_concurrency(), 3);
    }

    #[test]
    fn dropping_the_server_ends_a_hang() {
        let server = Server::sequence([Response::raw(200, "abcd").hang_mid_body()]);
        let mut stream = send(&server, &json!({}));
        stream.read_exact(&mut [0]).unwrap();
        drop(server);
        assert!(answer(stream).ends_with("\r\n\r\nab"));
    }

    #[test]
    #[should_panic(expected = "script panicked")]
    fn a_panic_in_the_script_fails_the_test() {
        let server = Server::start(|_| panic!("unexpected request"));
        answer(send(&server, &json!({})));
    }
}
