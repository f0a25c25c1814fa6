//! The headers that concern only one connection, and `Via` (RFC 9110, section 7.6).

use hyper::{
    HeaderMap, StatusCode, Version,
    header::{CONNECTION, EXPECT, HeaderName, HeaderValue, TE, TRANSFER_ENCODING, UPGRADE, VIA},
};

const KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");
const PROXY_CONNECTION: HeaderName = HeaderName::from_static("proxy-connection");

/// What a request asks of the gateway besides being forwarded.
#[derive(Default)]
pub struct Wishes {
    pub upgrade: bool,
    pub expects_continue: bool,
}

pub fn forward_request(headers: &mut HeaderMap, version: Version) -> Wishes {
    let mut wishes = Wishes::default();
    if needs_care(headers) {
        // Java's client offers h2c on every first request. If that were accepted, the requests that
        // follow would pass unseen, so the offer is withdrawn and the connection stays HTTP/1.1.
        wishes.upgrade = version == Version::HTTP_11
            && headers.contains_key(UPGRADE)
            && lists(headers, CONNECTION, "upgrade")
            && !lists(headers, UPGRADE, "h2c");
        wishes.expects_continue = lists(headers, EXPECT, "100-continue");
        replace_hop_by_hop(headers, version, wishes.upgrade);
    }
    let via = match version {
        Version::HTTP_2 => const { HeaderValue::from_static("2 overdraft") },
        Version::HTTP_10 => const { HeaderValue::from_static("1.0 overdraft") },
        _ => const { HeaderValue::from_static("1.1 overdraft") },
    };
    headers.append(VIA, via);
    wishes
}

pub fn forward_response(headers: &mut HeaderMap, version: Version, status: StatusCode) {
    if needs_care(headers) {
        let names_upgrade =
            matches!(status, StatusCode::SWITCHING_PROTOCOLS | StatusCode::UPGRADE_REQUIRED);
        replace_hop_by_hop(headers, version, names_upgrade);
    }
}

pub fn close_after(response: &mut HeaderMap) {
    response.insert(CONNECTION, HeaderValue::from_static("close"));
}

/// One pass over the names costs an ordinary message less than looking up each of these.
fn needs_care(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| {
        matches!(
            name.as_str(),
            "connection" | "keep-alive" | "proxy-connection" | "te" | "upgrade" | "expect"
        )
    })
}

/// Removes what was meant for the last hop, and states the gateway's own options for the next.
/// The two connections end together, and trailers pass, so those options are the sender's.
fn replace_hop_by_hop(headers: &mut HeaderMap, version: Version, keeps_upgrade: bool) {
    // HTTP/2 forbids them all but `TE: trailers`, and hyper has checked that.
    if version == Version::HTTP_2 {
        return;
    }
    let (mut closes, mut keeps_alive, mut named) = (false, false, Vec::new());
    for option in elements(headers, CONNECTION) {
        if option.eq_ignore_ascii_case(b"close") {
            closes = true;
        } else if option.eq_ignore_ascii_case(b"keep-alive") {
            keeps_alive = version == Version::HTTP_10;
        } else {
            named.extend(HeaderName::from_bytes(option));
        }
    }
    let takes_trailers = lists(headers, TE, "trailers");
    for name in [CONNECTION, KEEP_ALIVE, PROXY_CONNECTION, TE, UPGRADE].iter().chain(&named) {
        // hyper has taken the body out of its chunks, and this header makes it chunk them again.
        if name != TRANSFER_ENCODING && !(keeps_upgrade && name == UPGRADE) {
            headers.remove(name);
        }
    }
    if takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    for (option, applies) in [
        ("upgrade", keeps_upgrade),
        ("te", takes_trailers),
        ("close", closes),
        ("keep-alive", keeps_alive && !closes),
    ] {
        if applies {
            headers.append(CONNECTION, HeaderValue::from_static(option));
        }
    }
}

/// The elements of a header that is a list, from all of its lines.
fn elements(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(name).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

fn lists(headers: &HeaderMap, name: HeaderName, wanted: &str) -> bool {
    elements(headers, name).any(|element| element.eq_ignore_ascii_case(wanted.as_bytes()))
}
