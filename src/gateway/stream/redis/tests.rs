use std::time::Duration;

use proptest::{collection::vec, prelude::*};

use super::*;
use crate::gateway::stream::testing::{self, damaged, reads, seeded};

type Conversation = testing::Conversation<RedisSession>;

const QUEUE: &str = "thresholds: {messages: {queue: q, high: 2, low: 1}}";

fn command(words: &[&[u8]]) -> Vec<u8> {
    let bulk = |word: &&[u8]| [format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat();
    format!("*{}\r\n", words.len()).bytes().chain(words.iter().flat_map(bulk)).collect()
}

/// Counts a line both as it is typed and as a library sends it.
fn tally(settings: &str, lines: &str) -> Tally {
    let [mut typed, mut sent] = [(); 2].map(|()| Conversation::new(settings));
    for line in lines.split(';') {
        typed.send(format!("{line}\r\n"));
        sent.send(command(&line.split_whitespace().map(str::as_bytes).collect::<Vec<_>>()));
    }
    assert_eq!(typed.tally, sent.tally, "{lines}");
    sent.tally
}

/// What passes at once, and then each held answer, with `|` before it.
fn answers(commands: &str, replies: &str) -> String {
    let mut talk = Conversation::new("");
    talk.send(commands.replace(';', "\n") + "\n");
    let mut parts = vec![talk.answer(replies.replace(' ', "\r\n"))];
    parts.extend(talk.held().into_iter().map(|(_, bytes)| bytes));
    String::from_utf8(parts.join(&b'|')).unwrap().replace("\r\n", " ")
}

#[test]
fn without_a_queue_each_push_is_one_message_and_publish_only_for_a_topic() {
    let pushes = "lpush q a b; GET k; RPUSH other a; XAdd s * k v; LPUSHX q a; ZADD q 1 a";
    assert_eq!(tally("", pushes).messages, 3);
    assert_eq!(tally("", "PUBLISH c m; SPUBLISH c m").messages, 0);
    let topic = "destination: {host: a, port: 1, type: Topic}";
    assert_eq!(tally(topic, "PUBLISH c m; SPUBLISH c m").messages, 2);
    assert_eq!(tally("redis: {commands: [EvalSha]}", "EVALSHA 1; EVAL 1").messages, 1);
}

#[test]
fn with_a_queue_each_value_that_is_added_to_its_key_is_a_message() {
    for (lines, messages) in [
        ("LPUSH q a b c d e f g h", 8),
        ("RPUSHX q a; LPUSHX q a b; LINSERT q BEFORE a b", 4),
        ("ZADD q 1 a 2 b; zadd q nx gt ch 1 a 2 b 3 c", 5),
        ("XADD q MAXLEN ~ 5 * k v k v", 1),
        ("LPUSH Q a; RPUSH qq a; PUBLISH q a; SET q a; ZADD q NX", 0),
        ("SELECT 1; LPUSH q a; SELECT 0; LPUSH q a; SELECT 1; RESET; LPUSH q a", 2),
    ] {
        assert_eq!(tally(QUEUE, lines).messages, messages, "{lines}");
    }
    let in_database_3 = format!("{QUEUE}, redis: {{database: 3}}");
    assert_eq!(tally(&in_database_3, "SELECT 3; LPUSH q a").messages, 1);
    assert_eq!(
        tally(&in_database_3, "LPUSH q a"),
        Tally { pushed_elsewhere: true, ..Tally::default() }
    );
}

#[test]
fn a_typed_value_in_quotes_is_one_value() {
    let mut talk = Conversation::new(QUEUE);
    talk.send("RPUSH \"q\" \"a b\" 'c d' \"e \\\" f\"\n");
    assert_eq!(talk.tally.messages, 3);
}

#[test]
fn the_reply_to_a_message_is_held_and_those_behind_it_keep_their_place() {
    assert_eq!(
        answers("PING;RPUSH q a;GET k;RPUSH q b", "+PONG :1 $2 :9 :2 "),
        "+PONG |:1 $2 :9 |:2 "
    );
}

#[test]
fn in_a_transaction_each_queued_is_held_and_exec_costs_nothing_more() {
    assert_eq!(
        answers("MULTI;RPUSH q a;RPUSH q b;EXEC", "+OK +QUEUED +QUEUED *2 :1 :2 "),
        "+OK |+QUEUED |+QUEUED *2 :1 :2 "
    );
}

#[test]
fn resp3_pushes_maps_and_attributes_shift_no_reply() {
    assert_eq!(
        answers(
            "HELLO 3;GET k;RPUSH q a",
            "%2 +a *1 _ +b ~0 >2 +invalidate *1 $1 k |1 +ttl :3 =5 txt:v :1 "
        ),
        "%2 +a *1 _ +b ~0 >2 +invalidate *1 $1 k |1 +ttl :3 =5 txt:v |:1 "
    );
}

#[test]
fn commands_without_a_reply_shift_no_reply_and_are_counted() {
    let commands = "CLIENT REPLY SKIP;RPUSH q a;PING;client reply off;RPUSH q b;CLIENT REPLY SKIP;\
                    RPUSH q c;CLIENT REPLY ON;;*0\r;*-1\r;RPUSH q d";
    assert_eq!(answers(commands, "+PONG +OK :4 "), "+PONG +OK |:4 ");
    assert_eq!(tally("", "CLIENT REPLY OFF; RPUSH q a; RESET; RPUSH q b").unanswered, 1);
    assert_eq!(tally("", "MONITOR; RPUSH q a").unanswered, 1);
}

#[test]
fn a_reply_that_nothing_asked_for_shifts_no_later_one() {
    let mut talk = Conversation::new("");
    talk.send("CLIENT REPLY SKIP\nPING\n");
    assert_eq!(talk.answer("-NOPERM\r\n+PONG\r\n"), b"-NOPERM\r\n+PONG\r\n");
    talk.send("RPUSH q a\n");
    assert_eq!(talk.answer(":1\r\n"), b"");
}

#[test]
fn a_connection_that_consumes_is_answered_at_once() {
    for name in ["RPOP", "brpop", "BLMOVE", "XREADGROUP", "SUBSCRIBE"] {
        assert_eq!(answers(&format!("RPUSH q a;{name} q;RPUSH q b"), ":1 _ :1 "), ":1 _ :1 ");
        assert_eq!(tally("", &format!("RPUSH q a; {name} q; RPUSH q b")).by_consumer, 1);
    }
}

#[test]
fn a_library_that_times_whole_pipelines_is_known_by_its_name() {
    let per_batch = |millis| Patience::PerBatch { timeout: Duration::from_millis(millis) };
    for (name, patience) in [
        ("go-redis(,go1.24)", per_batch(3000)),
        ("Lettuce(spring-data-redis_v3.2.0)", per_batch(60000)),
        ("redis-rs", per_batch(500)),
        ("rueidis", per_batch(10000)),
        ("redis-py", Patience::PerAnswer),
        ("valkey-py", Patience::PerAnswer),
        ("another", Patience::Unknown),
        ("redis-client(sidekiq_v8.1.7)", Patience::PerAnswer),
    ] {
        let mut talk = Conversation::new("");
        talk.send(format!("client setinfo LIB-NAME {name}\n"));
        assert_eq!(talk.session.patience(), patience);
    }
}

#[test]
fn says_why_it_cannot_follow_and_then_holds_nothing() {
    let long_line = [&b"SET k "[..], &[b'v'; 64 << 10]].concat();
    for (stream, why) in [
        (&b"\x16\x03\x01\x02\x00"[..], "is not the Redis protocol"),
        (b"*1\r\n*1\r\n", "not a bulk string"),
        (b"*1\r\n$-1\r\n", "not a whole number"),
        (b"*99999999999999999999999", "not a whole number"),
        (&long_line, "longer than 64 KiB"),
    ] {
        let mut talk = Conversation::new("");
        talk.send(stream);
        let error = talk.error.unwrap().to_string();
        assert!(error.contains(why), "{error}");
        assert_eq!(talk.session.patience(), Patience::None);
    }
}

/// A command, its reply, and whether it is a message. Values look like commands and replies.
type Exchange = (Vec<u8>, Vec<u8>, bool);

fn exchanges() -> impl Strategy<Value = Vec<Exchange>> {
    let value = || prop_oneof![vec(any::<u8>(), 0..300), Just(command(&[b"LPUSH", b"q"]))];
    let exchange = prop_oneof![
        value().prop_map(|value| (command(&[b"rpush", b"q", &value]), b":12\r\n".to_vec(), true)),
        value().prop_map(|value| (
            command(&[b"MGET", b"LPUSH", &value]),
            command(&[&value, b""]),
            false
        )),
        Just((b"LPUSH q \"a b\"\r\n".to_vec(), b"-WRONGTYPE no\r\n".to_vec(), true)),
        Just((b" PING\n*0\r\n\r\n".to_vec(), b">1\r\n$-1\r\n*2\r\n*-1\r\n*0\r\n".to_vec(), false)),
    ];
    vec(exchange, 0..12)
}

fn join(exchanges: &[Exchange], part: fn(&Exchange) -> &Vec<u8>) -> Vec<u8> {
    exchanges.iter().flat_map(part).copied().collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_reply_to_a_message_is_held_however_reads_split_them(exchanges in exchanges(), reads in reads()) {
        let mut talk = Conversation::new("");
        talk.reads = reads;
        talk.send(join(&exchanges, |it| &it.0));
        let mut found = vec![talk.answer(join(&exchanges, |it| &it.1))];
        found.extend(talk.held().into_iter().map(|(_, bytes)| bytes));

        let mut expected = vec![Vec::<u8>::new()];
        for (_, reply, is_message) in &exchanges {
            expected.extend(is_message.then(Vec::new));
            expected.last_mut().unwrap().extend(reply);
        }
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn damaged_replies_to_damaged_commands_still_pass_whole_and_in_order(
        commands in damaged(exchanges().prop_map(|all| join(&all, |it| &it.0))),
        replies in damaged(exchanges().prop_map(|all| join(&all, |it| &it.1))),
        reads in reads(),
    ) {
        let mut talk = Conversation::new(QUEUE);
        talk.reads = reads;
        talk.send(commands);
        let mut passed = talk.answer(&replies);
        passed.extend(talk.held().into_iter().flat_map(|(_, bytes)| bytes));
        prop_assert_eq!(passed, replies);
    }
}
