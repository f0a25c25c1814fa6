//! What a gRPC call needs besides HTTP/2: a status that its client can read, and a true deadline.

use std::{error::Error, time::Duration};

use hyper::{
    HeaderMap, Request, Version,
    body::Incoming,
    header::{CONTENT_TYPE, HeaderName, HeaderValue},
};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
/// The code that clients take to mean that a call may be tried again.
const UNAVAILABLE: u16 = 14;
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// The units of `grpc-timeout` in nanoseconds, finest first.
const UNITS: [(char, u64); 6] = [
    ('n', 1),
    ('u', 1_000),
    ('m', 1_000_000),
    ('S', 1_000_000_000),
    ('M', 60_000_000_000),
    ('H', 3_600_000_000_000),
];
/// A timeout has at most eight digits.
const LARGEST_COUNT: u128 = 99_999_999;

pub fn is_call(request: &Request<Incoming>) -> bool {
    let names_grpc = |kind: &HeaderValue| {
        matches!(kind.as_bytes().strip_prefix(b"application/grpc"), Some([] | [b'+' | b';', ..]))
    };
    request.version() == Version::HTTP_2
        && request.headers().get(CONTENT_TYPE).is_some_and(names_grpc)
}

/// The trailers that end a call with `UNAVAILABLE`.
pub fn unavailable(message: &str) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", UNAVAILABLE.into());
    if let Ok(message) = utf8_percent_encode(message, ESCAPED).to_string().try_into() {
        trailers.insert("grpc-message", message);
    }
    trailers
}

/// The code with which the destination reset this one stream, if that is what `error` is.
pub fn reset_by_destination(error: &hyper::Error) -> Option<h2::Reason> {
    let error = error.source()?.downcast_ref::<h2::Error>()?;
    error.reason().filter(|_| error.is_reset() && error.is_remote())
}

pub fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(TIMEOUT)?.to_str().ok()?;
    let (count, unit) =
        UNITS.iter().find_map(|(letter, unit)| Some((text.strip_suffix(*letter)?, *unit)))?;
    Duration::from_nanos(unit).checked_mul(count.parse().ok()?)
}

pub fn set_timeout(headers: &mut HeaderMap, timeout: Duration) {
    let text = UNITS.iter().find_map(|(letter, unit)| {
        let count = timeout.as_nanos() / u128::from(*unit);
        (count <= LARGEST_COUNT).then(|| format!("{count}{letter}"))
    });
    if let Some(Ok(value)) = text.map(HeaderValue::try_from) {
        headers.insert(TIMEOUT, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened_by_a_second(text: &'static str) -> Option<HeaderValue> {
        let mut headers = HeaderMap::from_iter([(TIMEOUT, HeaderValue::from_static(text))]);
        let left = timeout(&headers)? - Duration::from_secs(1);
        set_timeout(&mut headers, left);
        headers.remove(TIMEOUT)
    }

    #[test]
    fn a_timeout_is_written_in_the_finest_unit_that_fits_eight_digits() {
        for (given, left) in [
            ("1050m", "50000000n"),
            ("2S", "1000000u"),
            ("5M", "299000m"),
            ("99999999H", "99999998H"),
        ] {
            assert_eq!(shortened_by_a_second(given).unwrap(), left);
        }
        for malformed in ["", "S", "5", "-5S", "5s", "99999999999S"] {
            assert_eq!(shortened_by_a_second(malformed), None, "{malformed}");
        }
    }

    #[test]
    fn a_message_of_any_text_is_a_valid_header() {
        assert_eq!(unavailable("5 % \"é\"\r\n")["grpc-message"], "5 %25 \"%C3%A9\"%0D%0A");
    }
}
