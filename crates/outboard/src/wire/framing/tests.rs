use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use bytes::Bytes;

use super::*;

fn frames(framing: Framing, bytes: &[u8], chunk: usize) -> Result<Vec<String>, Fault> {
    let (mut frames, mut seen) = (Frames::new(framing), Vec::new());
    let mut read = |name: &str, data: &str| {
        seen.push(format!("{name}{data}"));
        Ok(())
    };
    bytes.chunks(chunk).try_for_each(|chunk| frames.push(chunk, &mut read))?;
    frames.finish(&mut read)?;
    Ok(seen)
}

fn aws(headers: &[(&'static str, &'static str)], payload: impl Into<Bytes>) -> Vec<u8> {
    let headers = headers.iter().map(|(name, value)| Header::new(*name, HeaderValue::String((*value).into())));
    let mut bytes = Vec::new();
    write_message_to(&Message::new_from_parts(headers.collect(), payload), &mut bytes).unwrap();
    bytes
}

#[test]
fn every_chunk_size_gives_the_same_frames() {
    let events = [aws(&[(":event-type", "a")], "\"日本\""), aws(&[(":event-type", "b")], r#""\ud83d""#)].concat();
    let loose = "\u{feff}data: \"日本\"\r\n\r\n: ping\r\n\r\n{\n  \"error\": 1\n}\n";
    let cases: [(_, &[u8], _); 3] = [
        (Framing::JsonLines, "\"日本\"\r\n\n2".as_bytes(), ["\"日本\"", "2"]),
        (Framing::LooseEvents, loose.as_bytes(), ["\"日本\"", r#"{"error": 1}"#]),
        (Framing::AwsEventStream, &events, ["a\"日本\"", r#"b"\ufffd""#]),
    ];
    for (framing, bytes, expected) in cases {
        for chunk in 1..=bytes.len() {
            assert_eq!(frames(framing, bytes, chunk).unwrap(), expected, "{framing:?} in chunks of {chunk}");
        }
    }
}

#[test]
fn the_events_after_a_large_one_are_read_with_any_line_end() {
    let large = "x".repeat(LARGE_EVENT_BYTES + 1);
    for end in ["\n", "\r\n", "\r"] {
        let stream = format!("event: a\ndata: {large}\n\nevent: b\ndata: 1\n\n").repeat(2).replace('\n', end);
        let expected = [&*format!("a{large}"), "b1"].repeat(2).join(" ");
        for chunk in [1, 7, stream.len()] {
            assert_eq!(frames(Framing::ServerSentEvents, stream.as_bytes(), chunk).unwrap().join(" "), expected);
        }
    }
}

#[test]
fn an_aws_frame_that_is_cut_or_damaged_is_a_broken_response() {
    let frame = aws(&[(":event-type", "a")], "{}");
    for at in 1..frame.len() {
        let mut damaged = frame.clone();
        damaged[at] ^= 0x40;
        for bytes in [&frame[..at], &damaged] {
            assert!(matches!(frames(Framing::AwsEventStream, bytes, 5), Err(Fault::Broken(_))), "at byte {at}");
        }
    }
}

#[test]
fn aws_exceptions_and_errors_are_the_providers_errors() {
    let exception = aws(&[(":exception-type", "throttlingException")], r#"{"message":"Slow down"}"#);
    let error = aws(&[(":error-code", "throttlingException"), (":error-message", "Slow down")], "");
    for frame in [exception, error] {
        let Err(Fault::Said(api_error)) = frames(Framing::AwsEventStream, &frame, 64) else { panic!("no API error") };
        assert_eq!(api_error.message, "Slow down");
        assert!(api_error.has_code(&["throttlingException"]));
    }
}

#[test]
fn an_event_beyond_the_cap_is_refused() {
    let line = vec![b'x'; MAX_EVENT_BYTES + (2 << 20)];
    let lines = [&line[..1 << 20], b"\n"].concat().repeat(65);
    let frame = aws(&[], line.clone());
    for (framing, bytes) in
        [(Framing::JsonLines, line), (Framing::LooseEvents, lines), (Framing::AwsEventStream, frame)]
    {
        assert!(matches!(frames(framing, &bytes, 1 << 20), Err(Fault::Oversized(_))), "{framing:?}");
    }
}
