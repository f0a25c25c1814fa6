//! Asks Redis how long a list, a sorted set or a stream is.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::Error;
use crate::gateway::{
    secrets::Credentials,
    socket::Stream,
    stream::redis::{PRIORITY_SUFFIXES, Replies},
};

/// Enough for a stream with thousands of groups.
const MAX_REPLY: usize = 1 << 20;
/// The deepest reply is a list of groups, each a list of fields.
const MAX_DEPTH: u8 = 2;
const NOT_REDIS: Error = Error::OtherProtocol("Redis");

pub struct RedisReader(BufReader<Stream>);

/// A reply in RESP2.
#[derive(Debug, PartialEq)]
enum Value {
    Nil,
    Number(u64),
    Text(String),
    Error(String),
    List(Vec<Value>),
}

impl RedisReader {
    pub async fn log_in(
        stream: BufReader<Stream>,
        credentials: Option<&Credentials>,
        database: u32,
    ) -> Result<Self, Error> {
        let mut reader = Self(stream);
        if let Some(Credentials { username, password }) = credentials {
            let words: Vec<&str> =
                ["AUTH"].into_iter().chain(username.as_deref()).chain([&**password]).collect();
            reader.ask(&words).await.map_err(|error| match error {
                Error::Refused(why) => Error::WrongCredentials(why),
                error => error,
            })?;
        }
        if database != 0 {
            reader.ask(&["SELECT", &database.to_string()]).await?;
        }
        Ok(reader)
    }

    pub async fn length(&mut self, key: &str, has_priorities: bool) -> Result<u64, Error> {
        let mut length = self.length_of_key(key).await?;
        for suffix in PRIORITY_SUFFIXES.iter().filter(|_| has_priorities) {
            length = length.saturating_add(self.count("LLEN", &format!("{key}{suffix}")).await?);
        }
        Ok(length)
    }

    async fn length_of_key(&mut self, key: &str) -> Result<u64, Error> {
        let Value::Text(kind) = self.ask(&["TYPE", key]).await? else { return Err(NOT_REDIS) };
        match kind.as_str() {
            "none" => Ok(0),
            "list" => self.count("LLEN", key).await,
            "zset" => self.count("ZCARD", key).await,
            "stream" => {
                let entries = self.count("XLEN", key).await?;
                stream_backlog(entries, &self.ask(&["XINFO", "GROUPS", key]).await?)
            }
            _ => Err(Error::WrongType(kind)),
        }
    }

    async fn count(&mut self, command: &str, key: &str) -> Result<u64, Error> {
        let Value::Number(count) = self.ask(&[command, key]).await? else { return Err(NOT_REDIS) };
        Ok(count)
    }

    async fn ask(&mut self, words: &[&str]) -> Result<Value, Error> {
        let bulks: String =
            words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
        self.0.write_all(format!("*{}\r\n{bulks}", words.len()).as_bytes()).await?;
        self.0.flush().await?;
        let (mut replies, mut reply) = (Replies::default(), Vec::new());
        while reply.is_empty() || !replies.is_between() {
            let mut bytes = self.0.fill_buf().await?;
            if bytes.is_empty() {
                return Err(Error::Lost(std::io::ErrorKind::UnexpectedEof.into()));
            } else if reply.len() > MAX_REPLY {
                return Err(NOT_REDIS);
            }
            let part = replies.take(&mut bytes);
            let length = part.len();
            reply.extend(part);
            self.0.consume(length);
        }
        match parse(&mut &reply[..], MAX_DEPTH).ok_or(NOT_REDIS)? {
            Value::Error(why) if why.starts_with("NOAUTH") => Err(Error::WrongCredentials(why)),
            Value::Error(why) => Err(Error::Refused(why)),
            value => Ok(value),
        }
    }
}

/// The entries that the slowest group has not read or not acknowledged, or all if there is no group.
fn stream_backlog(entries: u64, groups: &Value) -> Result<u64, Error> {
    let Value::List(groups) = groups else { return Err(NOT_REDIS) };
    let mut largest = None;
    for group in groups {
        let Value::List(fields) = group else { return Err(NOT_REDIS) };
        let field = |name: &str| {
            let mut pairs = fields.as_chunks().0.iter();
            pairs.find_map(|[key, value]| {
                matches!(key, Value::Text(key) if key == name).then_some(value)
            })
        };
        let backlog = match (field("lag").ok_or(Error::NoLag)?, field("pending")) {
            (Value::Number(unread), Some(Value::Number(pending))) => {
                unread.saturating_add(*pending)
            }
            // Redis cannot tell while a deleted entry lies ahead of the group.
            _ => entries,
        };
        largest = largest.max(Some(backlog));
    }
    // Entries that were trimmed away no longer wait.
    Ok(largest.map_or(entries, |largest| largest.min(entries)))
}

fn parse(bytes: &mut &[u8], depth: u8) -> Option<Value> {
    let line = bytes.split_off(..bytes.iter().position(|byte| *byte == b'\n')? + 1)?;
    let (kind, text) = line.split_first()?;
    let text = String::from_utf8_lossy(text.trim_ascii_end()).into_owned();
    Some(match (kind, text.parse::<usize>()) {
        (b'+', _) => Value::Text(text),
        (b'-', _) => Value::Error(text),
        (b':', Ok(number)) => Value::Number(number as u64),
        (b'$', Ok(length)) => {
            let text = bytes.split_off(..length.checked_add(2)?)?;
            Value::Text(String::from_utf8_lossy(&text[..length]).into_owned())
        }
        (b'*', Ok(length)) => {
            let depth = depth.checked_sub(1)?;
            Value::List((0..length).map(|_| parse(bytes, depth)).collect::<Option<_>>()?)
        }
        (b':' | b'$' | b'*', Err(_)) => Value::Nil,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backlog(entries: u64, groups: &str) -> Result<u64, String> {
        let groups = parse(&mut groups.replace(' ', "\r\n").as_bytes(), MAX_DEPTH).unwrap();
        stream_backlog(entries, &groups).map_err(|error| error.to_string())
    }

    #[test]
    fn a_streams_backlog_is_that_of_its_slowest_group() {
        let group = |pending, lag| format!("*4 $7 pending :{pending} $3 lag {lag} ");
        assert_eq!(backlog(900, "*0 "), Ok(900));
        assert_eq!(backlog(900, &format!("*2 {}{}", group(5, ":20"), group(0, ":7"))), Ok(25));
        assert_eq!(backlog(900, &format!("*1 {}", group(5, "$-1"))), Ok(900));
        assert_eq!(backlog(10, &format!("*1 {}", group(5, ":20"))), Ok(10));
        assert!(backlog(900, "*1 *2 $7 pending :5 ").unwrap_err().contains("needs Redis 7"));
    }

    #[test]
    fn what_is_too_deep_or_not_redis_is_not_parsed() {
        for reply in ["*1\r\n*1\r\n*1\r\n:1\r\n", "HTTP/1.1 400 Bad Request\r\n", "$9\r\nshort\r\n"]
        {
            assert_eq!(parse(&mut reply.as_bytes(), MAX_DEPTH), None, "{reply}");
        }
    }
}
