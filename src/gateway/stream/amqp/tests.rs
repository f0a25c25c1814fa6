use std::collections::BTreeSet;

use proptest::{collection::vec, prelude::*, sample::Index};

use super::*;
use crate::gateway::stream::testing::{self, damaged, reads, seeded};

type Conversation = testing::Conversation<AmqpSession>;

fn frame(kind: u8, channel: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind, 0, channel], &(payload.len() as u32).to_be_bytes()[..], payload, &[0xCE]].concat()
}

fn plain(channel: u8, method: Method) -> Vec<u8> {
    method_frame(channel.into(), method, &[])
}

fn content(channel: u8, body: &[u8]) -> Vec<u8> {
    let header = [&[0, 60, 0, 0], &(body.len() as u64).to_be_bytes()[..], &[0, 0]].concat();
    [frame(CONTENT_HEADER, channel, &header), frame(CONTENT_BODY, channel, body)].concat()
}

fn publish_to(channel: u8, exchange: &str, key: &str) -> Vec<u8> {
    let short = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let arguments = [vec![0, 0], short(exchange), short(key), vec![0]].concat();
    // The body looks like a publish itself.
    let body = plain(channel, BASIC_PUBLISH);
    [method_frame(channel.into(), BASIC_PUBLISH, &arguments), content(channel, &body)].concat()
}

fn publish(channel: u8, count: usize) -> Vec<u8> {
    publish_to(channel, "", "q").repeat(count)
}

fn confirm(method: Method, channel: u8, tag: u64, is_multiple: bool) -> Vec<u8> {
    method_frame(channel.into(), method, &[&tag.to_be_bytes()[..], &[is_multiple.into()]].concat())
}

fn ack(channel: u8, tag: u64) -> Vec<u8> {
    confirm(BASIC_ACK, channel, tag, false)
}

/// Channels 1 and 2 have confirms, 3 has transactions, and 4 has neither.
fn open(settings: &str) -> Conversation {
    let mut talk = Conversation::new(settings);
    talk.send(GREETING);
    for (channel, method) in
        [(0, CONNECTION_OPEN), (1, CONFIRM_SELECT), (2, CONFIRM_SELECT), (3, TX_SELECT)]
    {
        talk.send(plain(channel, method));
    }
    talk
}

/// With the first confirm of channels 1 and 2 held.
fn holding() -> Conversation {
    let mut talk = open("");
    talk.send([publish(1, 3), publish(2, 1)].concat());
    assert_eq!(talk.answer([ack(1, 1), ack(2, 1)].concat()), b"");
    talk
}

#[test]
fn the_heartbeat_is_the_one_that_the_producer_chose() {
    for (seconds, heartbeat) in [(2, Some(Duration::from_secs(2))), (0, None)] {
        let mut talk = open("");
        talk.send(method_frame(0, CONNECTION_TUNE_OK, &[7, 255, 0, 2, 0, 0, 0, seconds]));
        assert_eq!(talk.session.heartbeat(), heartbeat);
    }
}

#[test]
fn a_confirm_for_many_is_split_into_those_that_were_still_owed() {
    let mut talk = open("");
    talk.send(publish(1, 4));
    talk.answer(
        [ack(1, 2), confirm(BASIC_ACK, 1, 3, true), confirm(BASIC_ACK, 1, 0, true)].concat(),
    );
    assert_eq!(talk.held(), [2, 1, 3, 4].map(|tag| (1, ack(1, tag))));
}

#[test]
fn without_a_limit_confirms_pass_unchanged_and_are_still_followed() {
    let mut talk = open("");
    talk.send(publish(1, 5));
    talk.is_limited = false;
    assert_eq!(talk.answer(confirm(BASIC_ACK, 1, 3, true)), confirm(BASIC_ACK, 1, 3, true));
    talk.is_limited = true;
    talk.answer(confirm(BASIC_ACK, 1, 5, true));
    assert_eq!(talk.held(), [4, 5].map(|tag| (1, ack(1, tag))));
}

#[test]
fn a_commit_waits_for_all_of_its_messages_and_a_rollback_for_none() {
    let mut talk = open("");
    talk.send([publish(3, 5), plain(3, TX_ROLLBACK), publish(3, 2), plain(3, TX_COMMIT)].concat());
    talk.answer(plain(3, TX_COMMIT_OK));
    assert_eq!(talk.held(), [(2, plain(3, TX_COMMIT_OK))]);
}

#[test]
fn publishes_without_confirms_and_those_of_a_consumer_are_counted() {
    let mut talk = holding();
    talk.send([publish(4, 2), plain(4, BASIC_CONSUME), publish(1, 3)].concat());
    assert_eq!(
        talk.tally,
        Tally { messages: 9, unanswered: 2, by_consumer: 3, ..Tally::default() }
    );
    assert_eq!(talk.answer(ack(1, 2)), [ack(1, 1), ack(2, 1), ack(1, 2)].concat());
}

#[test]
fn with_a_queue_a_publish_straight_to_another_queue_is_no_message() {
    let mut talk = open("thresholds: {messages: {queue: q, high: 2, low: 1}}");
    talk.send(
        [publish_to(1, "", "reply"), publish_to(1, "", "q"), publish_to(1, "x", "k")].concat(),
    );
    assert_eq!(talk.answer(confirm(BASIC_ACK, 1, 3, true)), ack(1, 1));
    assert_eq!((talk.held().len(), talk.tally.messages, talk.tally.pushed_elsewhere), (2, 2, true));
}

#[test]
fn a_heartbeat_overtakes_held_confirms_and_an_error_takes_its_channels_with_it() {
    let nack = confirm(BASIC_NACK, 1, 3, true);
    for (sent, expected) in [
        (frame(HEARTBEAT, 0, b""), vec![]),
        (nack, ack(1, 1)),
        (plain(2, CHANNEL_CLOSE), ack(2, 1)),
        (plain(0, CONNECTION_CLOSE), [ack(1, 1), ack(2, 1)].concat()),
    ] {
        assert_eq!(holding().answer(&sent), [expected, sent].concat());
    }
}

#[test]
fn no_confirm_may_be_put_inside_a_returned_message() {
    let (mut talk, returned) = (holding(), [plain(1, BASIC_RETURN), content(1, b"body")].concat());
    let mut passed = Vec::new();
    for byte in &returned {
        assert_eq!(talk.session.can_release(), passed.is_empty());
        passed.extend(talk.answer([*byte]));
    }
    assert_eq!((passed, talk.session.can_release()), (returned, true));
}

#[test]
fn a_channel_that_is_opened_again_counts_its_tags_afresh() {
    let mut talk = holding();
    talk.answer(plain(1, CHANNEL_CLOSE));
    talk.send(
        [publish(1, 1), plain(1, CHANNEL_OPEN), plain(1, CONFIRM_SELECT), publish(1, 1)].concat(),
    );
    talk.answer(confirm(BASIC_ACK, 1, 1, true));
    assert_eq!(talk.held(), [(1, ack(2, 1)), (1, ack(1, 1))]);
}

#[test]
fn the_broker_is_told_of_a_producer_that_vanished_between_frames() {
    let mut talk = open("");
    talk.send(publish(4, 1));
    assert_eq!(
        (talk.session.farewell(), talk.session.may_disconnect()),
        (Some(CLOSE_FRAME), false)
    );
    assert_eq!(talk.answer(plain(0, CONNECTION_CLOSE_OK)), b"");
    assert!(talk.session.may_disconnect());

    for (sent, farewell) in [(vec![METHOD], None), (plain(0, CONNECTION_CLOSE), Some(&[][..]))] {
        let mut talk = open("");
        talk.send(sent);
        assert_eq!(talk.session.farewell(), farewell);
    }
}

#[test]
fn says_why_it_cannot_follow() {
    for (stream, why) in [
        (b"\x16".to_vec(), "is not AMQP 0-9-1"),
        (b"AMQP\x00\x01\x00\x00".to_vec(), "is not AMQP 0-9-1"),
        ([&GREETING[..], &frame(9, 0, b"")].concat(), "an unknown type"),
    ] {
        let mut talk = Conversation::new("");
        talk.send(stream);
        let error = talk.error.unwrap().to_string();
        assert!(error.contains(why), "{error}");
    }
}

/// What a client makes of confirms: whether each tag was accepted. One for a tag that is not owed
/// fails the test.
fn outcomes(mut stream: &[u8], count: u64) -> BTreeMap<u64, bool> {
    let (mut owed, mut outcomes) = ((1..=count).collect::<BTreeSet<_>>(), BTreeMap::new());
    while let Some(frame) = stream.split_off(..21).and_then(Frame::parse) {
        let (method, arguments) = frame.method().unwrap();
        let (tag, is_multiple) = confirmed_tag(arguments).unwrap();
        assert!(owed.contains(&tag), "{tag} is not owed");
        let settled = owed.extract_if(if is_multiple { 0 } else { tag }..=tag, |_| true);
        outcomes.extend(settled.map(|tag| (tag, method == BASIC_ACK)));
    }
    outcomes
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_client_learns_the_same_of_each_message_whatever_the_order_and_whenever_it_is_armed(
        steps in vec((any::<Index>(), any::<[bool; 3]>()), 1..20),
        reads in reads(),
    ) {
        let mut talk = open("");
        talk.reads = reads;
        talk.send(publish(1, 30));
        let (mut owed, mut direct, mut paced): (Vec<u64>, _, _) = ((1..=30).collect(), vec![], vec![]);
        for (index, [is_multiple, is_ack, is_limited]) in steps {
            let Some(&tag) = owed.get(index.index(owed.len().max(1))) else { break };
            owed.retain(|it| *it > tag || *it < tag && !is_multiple);
            let sent = confirm(if is_ack { BASIC_ACK } else { BASIC_NACK }, 1, tag, is_multiple);
            talk.is_limited = is_limited;
            paced.extend(talk.answer(&sent));
            direct.extend(sent);
        }
        paced.extend(talk.held().into_iter().flat_map(|(_, bytes)| bytes));
        prop_assert_eq!(outcomes(&paced, 30), outcomes(&direct, 30));
    }

    #[test]
    fn a_damaged_stream_is_followed_alike_however_reads_split_it(
        sent in damaged(Just([publish(1, 2), publish(3, 1), plain(3, TX_COMMIT)].concat())),
        answered in damaged(Just([ack(1, 1), plain(1, BASIC_RETURN), content(1, b"a"), ack(1, 2)].concat())),
        reads in reads(),
    ) {
        let [whole, split] = [vec![usize::MAX], reads].map(|reads| {
            let mut talk = open("");
            talk.reads = reads;
            talk.send(&sent);
            (talk.tally, talk.error, talk.answer(&answered), talk.held())
        });
        prop_assert_eq!(whole, split);
    }
}
