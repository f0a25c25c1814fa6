//! Asks an AMQP broker how many messages are ready in a queue, with a passive `queue.declare`.

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

use super::Error;
use crate::gateway::{secrets::Credentials, socket::Stream, stream::amqp::frames::*};

const CONNECTION_START: Method = [0, 10, 0, 10];
const CONNECTION_START_OK: Method = [0, 10, 0, 11];
const CONNECTION_TUNE: Method = [0, 10, 0, 30];
const CONNECTION_TUNE_OK: Method = [0, 10, 0, 31];
const CONNECTION_OPEN_OK: Method = [0, 10, 0, 41];
const CHANNEL_OPEN_OK: Method = [0, 20, 0, 11];
const QUEUE_DECLARE: Method = [0, 50, 0, 10];
const QUEUE_DECLARE_OK: Method = [0, 50, 0, 11];

const ACCESS_REFUSED: u16 = 403;
const NOT_FOUND: u16 = 404;
const CHANNEL: u16 = 1;
const PASSIVE: u8 = 1;
const MAX_FRAME: u64 = 128 << 10;
const NOT_AMQP: Error = Error::OtherProtocol("an AMQP 0-9-1 broker");

pub struct AmqpReader {
    stream: BufReader<Stream>,
    has_channel: bool,
}

/// The arguments of the expected answer, or the code and the text with which the broker closed
/// the channel or the connection.
type Answer = Result<Vec<u8>, (u16, String)>;

impl AmqpReader {
    pub async fn log_in(
        stream: BufReader<Stream>,
        credentials: Option<&Credentials>,
        virtual_host: &str,
    ) -> Result<Self, Error> {
        let mut reader = Self { stream, has_channel: false };
        reader.ask(GREETING, CONNECTION_START).await?.map_err(refused)?;

        let start_ok = method_frame(0, CONNECTION_START_OK, &login(credentials));
        let tune =
            reader.ask(&start_ok, CONNECTION_TUNE).await?.map_err(|closed| match closed {
                (ACCESS_REFUSED, why) => Error::WrongCredentials(why),
                closed => refused(closed),
            })?;
        // The broker's limits, and no heartbeats, since the questions are as frequent.
        let limits = [tune.get(..6).ok_or(NOT_AMQP)?, &[0, 0]].concat();
        let open = [
            method_frame(0, CONNECTION_TUNE_OK, &limits),
            method_frame(0, CONNECTION_OPEN, &[short(virtual_host), vec![0, 0]].concat()),
        ];
        reader.ask(&open.concat(), CONNECTION_OPEN_OK).await?.map_err(refused)?;
        Ok(reader)
    }

    /// Nothing if the queue does not exist.
    pub async fn length(&mut self, queue: &str) -> Result<Option<u64>, Error> {
        if !self.has_channel {
            let open = method_frame(CHANNEL, CHANNEL_OPEN, &short(""));
            self.ask(&open, CHANNEL_OPEN_OK).await?.map_err(refused)?;
            self.has_channel = true;
        }
        let arguments = [vec![0, 0], short(queue), vec![PASSIVE], long(&[])].concat();
        match self.ask(&method_frame(CHANNEL, QUEUE_DECLARE, &arguments), QUEUE_DECLARE_OK).await? {
            Ok(declared) => {
                let mut declared = &declared[..];
                let count = short_string(&mut declared).and(declared.first_chunk());
                Ok(Some(u32::from_be_bytes(*count.ok_or(NOT_AMQP)?).into()))
            }
            // RabbitMQ also uses the code for a queue whose node is down, whose length is unknown.
            Err((NOT_FOUND, why)) if !why.contains("is down") => {
                self.send(&method_frame(CHANNEL, CHANNEL_CLOSE_OK, &[])).await?;
                self.has_channel = false;
                Ok(None)
            }
            Err(closed) => Err(refused(closed)),
        }
    }

    async fn send(&mut self, frames: &[u8]) -> Result<(), Error> {
        self.stream.write_all(frames).await?;
        Ok(self.stream.flush().await?)
    }

    async fn ask(&mut self, frames: &[u8], expected: Method) -> Result<Answer, Error> {
        self.send(frames).await?;
        loop {
            let mut bytes = vec![0; HEADER];
            self.stream.read_exact(&mut bytes).await?;
            let size =
                Frame::parse(&bytes).map(|frame| frame.size).filter(|size| *size <= MAX_FRAME);
            bytes.resize(HEADER + size.ok_or(NOT_AMQP)? as usize + 1, 0);
            self.stream.read_exact(&mut bytes[HEADER..]).await?;
            match Frame::parse(&bytes).and_then(Frame::method) {
                Some((method, arguments)) if method == expected => return Ok(Ok(arguments.into())),
                Some((CONNECTION_CLOSE | CHANNEL_CLOSE, arguments)) => {
                    let (code, mut rest) = arguments.split_first_chunk().ok_or(NOT_AMQP)?;
                    let why = String::from_utf8_lossy(short_string(&mut rest).unwrap_or_default());
                    return Ok(Err((u16::from_be_bytes(*code), why.into_owned())));
                }
                _ => {}
            }
        }
    }
}

fn refused((_, why): (u16, String)) -> Error {
    Error::Refused(why)
}

/// The arguments of `connection.start-ok`. Like any AMQP client, it is `guest` unless it is told.
fn login(credentials: Option<&Credentials>) -> Vec<u8> {
    let username = credentials.and_then(|it| it.username.as_deref()).unwrap_or("guest");
    let password = credentials.map_or("guest", |it| &it.password);
    // Without this capability, RabbitMQ answers a wrong password by closing the socket.
    let capabilities = [short("authentication_failure_close"), vec![b't', 1]].concat();
    let properties = [
        [short("capabilities"), vec![b'F'], long(&capabilities)].concat(),
        [
            short("connection_name"),
            vec![b'S'],
            long(b"Overdraft gateway, reading a queue's length"),
        ]
        .concat(),
    ];
    let response = format!("\0{username}\0{password}");
    [long(&properties.concat()), short("PLAIN"), long(response.as_bytes()), short("en_US")].concat()
}

/// `Queue::connect` has checked that names fit.
fn short(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

/// A long string, or a table.
fn long(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}
