//! An HTTP/1.1 destination that records what it is sent, and a client. Neither uses hyper.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::{Mutex, RwLock};

use crate::support::{PATIENCE, wait_for};

/// A request or a response.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// The first line and the headers, in small letters.
    pub head: String,
    /// The first kibibyte of the body.
    pub body: String,
    pub length: u64,
}

impl Message {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// A request's path, or a response's status.
    pub fn subject(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    fn read_head(from: &mut BufReader<TcpStream>) -> io::Result<Self> {
        let mut message = Self::default();
        while !message.head.ends_with("\r\n\r\n") {
            if from.read_line(&mut message.head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        message.head.make_ascii_lowercase();
        Ok(message)
    }

    fn read(from: &mut BufReader<TcpStream>) -> io::Result<Self> {
        Self::read_head(from)?.with_body(from)
    }

    fn with_body(self, from: &mut BufReader<TcpStream>) -> io::Result<Self> {
        let mut message = self;
        if message.header("transfer-encoding").is_none() {
            let length = message.header("content-length").map_or(0, |it| it.parse().unwrap());
            message.read_body(from, length)?;
            return Ok(message);
        }
        loop {
            let mut line = String::new();
            from.read_line(&mut line)?;
            let length = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
            message.read_body(from, length)?;
            from.read_line(&mut line)?;
            if length == 0 {
                return Ok(message);
            }
        }
    }

    fn read_body(&mut self, from: &mut impl Read, length: u64) -> io::Result<()> {
        let kept = length.min(1024u64.saturating_sub(self.length));
        self.length += from.take(kept).read_to_string(&mut self.body)? as u64;
        self.length += io::copy(&mut from.take(length - kept), &mut io::sink())?;
        Ok(())
    }
}

/// Answers 200 and the request's body. The path `/fail` gets a 500, `/close` closes the connection
/// after its answer, `/events` begins a stream, and an upgrade is accepted and echoed.
pub struct Web {
    pub port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    requests: Mutex<Vec<Message>>,
    gate: RwLock<()>,
    delay: Duration,
}

impl Web {
    pub fn start() -> Self {
        Self::taking(Duration::ZERO)
    }

    pub fn taking(delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { delay, ..State::default() });
        let web = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        web
    }

    /// Until this is dropped, POSTs are recorded but not answered.
    pub fn hold(&self) -> impl Drop {
        self.state.gate.write()
    }

    pub fn requests(&self) -> Vec<Message> {
        self.state.requests.lock().clone()
    }

    pub fn bodies(&self) -> Vec<String> {
        self.state.requests.lock().iter().map(|request| request.body.clone()).collect()
    }
}

fn serve(mut stream: TcpStream, state: &State) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    loop {
        let head = Message::read_head(&mut reader)?;
        if head.header("expect").is_some() {
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let request = head.with_body(&mut reader)?;
        state.requests.lock().push(request.clone());
        if request.head.starts_with("post") {
            drop(state.gate.read());
            thread::sleep(state.delay);
        }
        if let Some(protocol) = request.header("upgrade") {
            write!(
                stream,
                "HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: {protocol}\r\n\r\n"
            )?;
            return io::copy(&mut reader, &mut stream).map(drop);
        }
        let answer = |status| {
            format!(
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{}",
                request.body.len(),
                request.body
            )
        };
        match request.subject() {
            "/fail" => stream.write_all(answer("500 Failed").as_bytes())?,
            "/close" => return stream.write_all(answer("200 OK\r\nConnection: close").as_bytes()),
            "/events" => stream.write_all(
                b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n",
            )?,
            _ => stream.write_all(answer("200 OK").as_bytes())?,
        }
    }
}

/// A destination whose part the test plays itself.
pub struct Scripted {
    pub port: u16,
    listener: TcpListener,
}

impl Scripted {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { port: listener.local_addr().unwrap().port(), listener }
    }

    pub fn accept(&self) -> Client {
        let (stream, _) = wait_for("the gateway to connect", || self.listener.accept().ok());
        stream.set_nonblocking(false).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Client(BufReader::new(stream))
    }
}

/// `start` is a method and a path.
pub fn request(start: &str, headers: &[&str], body: &str) -> String {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    format!(
        "{start} HTTP/1.1\r\nHost: orders\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn new(port: u16) -> Self {
        Self(BufReader::new(super::connect(port)))
    }

    pub fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub fn response(&mut self) -> Message {
        Message::read(&mut self.0).unwrap()
    }

    /// Leaves the body unread.
    pub fn head(&mut self) -> Message {
        Message::read_head(&mut self.0).unwrap()
    }

    pub fn half_close(&self) {
        self.0.get_ref().shutdown(Shutdown::Write).unwrap();
    }

    pub fn ask(&mut self, start: &str, headers: &[&str], body: &str) -> Message {
        self.write(&request(start, headers, body));
        self.response()
    }

    /// The status that a POST gets.
    pub fn post(&mut self, headers: &[&str], body: &str) -> u16 {
        self.ask("POST /", headers, body).subject().parse().unwrap()
    }
}
