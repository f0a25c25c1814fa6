//! Finds the interim answers, such as 100 and 103, in what an HTTP/1 destination sends.
//!
//! hyper skips them. Its callback for them would cost every request four allocations.

use std::sync::Arc;

use hyper::{
    HeaderMap, StatusCode, Version,
    header::{HeaderName, HeaderValue},
};

use super::{exchange::Exchange, headers};

/// As many as hyper reads.
const MAX_HEADERS: usize = 100;
/// Where the status begins in `HTTP/1.1 103`.
const STATUS_AT: usize = 9;

pub struct InterimReader {
    exchange: Arc<Exchange>,
    /// A head that is incomplete. hyper ends the connection if it grows too long.
    unread: Vec<u8>,
}

impl InterimReader {
    pub fn new(exchange: Arc<Exchange>) -> Self {
        Self { exchange, unread: Vec::new() }
    }

    /// Takes all that is read from the destination, in order.
    pub fn read(&mut self, bytes: &[u8]) {
        if !self.exchange.takes_interim() {
            return;
        }
        if self.unread.is_empty() && matches!(bytes.get(STATUS_AT), Some(b'2'..=b'9')) {
            return self.exchange.final_answer_began();
        }
        self.unread.extend(bytes);
        self.pass_on_whole_heads();
    }

    #[cold]
    fn pass_on_whole_heads(&mut self) {
        loop {
            let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut head = httparse::Response::new(&mut fields);
            match (head.parse(&self.unread), head.code) {
                (Ok(httparse::Status::Partial), _) => return,
                (Ok(httparse::Status::Complete(length)), Some(code @ (100 | 102..200))) => {
                    self.exchange.send_interim(&forwarded(code, &head));
                    self.unread.drain(..length);
                }
                _ => {
                    self.unread = Vec::new();
                    return self.exchange.final_answer_began();
                }
            }
        }
    }
}

fn forwarded(code: u16, head: &httparse::Response<'_, '_>) -> Vec<u8> {
    let fields = head.headers.iter().filter_map(|field| {
        Some((HeaderName::try_from(field.name).ok()?, HeaderValue::try_from(field.value).ok()?))
    });
    let mut fields = HeaderMap::from_iter(fields);
    headers::forward_response(&mut fields, Version::HTTP_11, StatusCode::CONTINUE);
    let mut text = format!("HTTP/1.1 {code} {}\r\n", head.reason.unwrap_or_default()).into_bytes();
    for (name, value) in &fields {
        text.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    text.extend(b"\r\n");
    text
}
