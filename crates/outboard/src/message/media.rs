//! What a file's bytes say: its type, and about how many tokens a model reads it as.

use infer::MatcherType;
use memchr::memmem;

/// Providers scale an image down, so it counts for about this much whatever its size.
pub(crate) const IMAGE_TOKENS: u64 = 1_600;
/// A page of a PDF is read as text and as a picture.
const PAGE_TOKENS: u64 = 2_000;
/// Gemini's rates: <https://ai.google.dev/gemini-api/docs/tokens>.
const VIDEO_TOKENS_PER_SECOND: u64 = 300;
const AUDIO_TOKENS_PER_SECOND: u64 = 32;
/// Low bit rates, for files whose length we cannot read: 1 Mbit/s and 64 kbit/s.
const VIDEO_BYTES_PER_SECOND: u64 = 125_000;
const AUDIO_BYTES_PER_SECOND: u64 = 8_000;
/// Most of an Office file's XML is markup, which the model does not get.
const XML_BYTES_PER_TOKEN: u64 = 20;
const TEXT_BYTES_PER_TOKEN: u64 = 4;
/// For a binary format that we cannot look into.
const UNKNOWN_BYTES_PER_TOKEN: u64 = 40;

const PDF: &str = "application/pdf";

/// The media type of `data`. `claimed`, from its name or its sender, holds only where the bytes leave a choice.
pub(super) fn media_type(data: &[u8], claimed: &str) -> String {
    let is_media = |name: &str| {
        name == PDF
            || ["image/", "audio/", "video/"].iter().any(|kind| name.starts_with(kind)) && !name.ends_with("+xml")
    };
    // Text can start like a binary format by chance, as "BMW" does like a bitmap.
    let is_text = || memchr::memchr(0, data).is_none() && str::from_utf8(data).is_ok();
    let found = infer::get(data).filter(|found| found.matcher_type() != MatcherType::Text);
    match found.map(|found| (found.mime_type(), found.matcher_type())) {
        Some((found, _)) if found == claimed || found == PDF => found,
        _ if is_text() => {
            if is_media(claimed) {
                "text/plain"
            } else {
                claimed
            }
        }
        // One container, such as MP4 or WebM, can hold either sound alone or film.
        Some((_, MatcherType::Video)) if claimed.starts_with("audio/") => claimed,
        // Many formats are ZIP or OLE files inside, which only the name tells apart.
        Some(("application/zip" | "application/msword", _)) if !is_media(claimed) && !is_vague(claimed) => claimed,
        Some(("audio/x-wav", _)) => "audio/wav",
        Some((found, _)) => found,
        None => claimed,
    }
    .to_owned()
}

fn is_vague(media_type: &str) -> bool {
    media_type == "application/octet-stream" || media_type.starts_with("text/")
}

/// About how many tokens a model counts for a file that it is given as it is.
pub(super) fn tokens(data: &[u8], media_type: &str) -> u64 {
    let size = data.len() as u64;
    let seconds = |bytes_per_second| mp4_seconds(data).unwrap_or(size / bytes_per_second) + 1;
    match media_type.split('/').next() {
        _ if media_type == PDF => pdf_pages(data) * PAGE_TOKENS,
        Some("image") => IMAGE_TOKENS,
        Some("video") => seconds(VIDEO_BYTES_PER_SECOND) * VIDEO_TOKENS_PER_SECOND,
        Some("audio") => seconds(AUDIO_BYTES_PER_SECOND) * AUDIO_TOKENS_PER_SECOND,
        _ if data.starts_with(b"PK") => zipped_xml_bytes(data) / XML_BYTES_PER_TOKEN,
        _ if str::from_utf8(data).is_ok() => size / TEXT_BYTES_PER_TOKEN,
        _ => size / UNKNOWN_BYTES_PER_TOKEN,
    }
}

/// Page objects can be inside compressed streams. Then the streams are counted, of which a page has about two.
fn pdf_pages(data: &[u8]) -> u64 {
    let is_page = |at: &usize| {
        let name = data[at + b"/Type".len()..].trim_ascii_start().strip_prefix(b"/Page");
        name.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphabetic))
    };
    match memmem::find_iter(data, "/Type").filter(is_page).count() {
        0 => (memmem::find_iter(data, "endstream").count() as u64 / 2).max(1),
        pages => pages as u64,
    }
}

/// Reads the time scale and duration of the `mvhd` box, version 0 (ISO/IEC 14496-12, 8.2.2).
fn mp4_seconds(data: &[u8]) -> Option<u64> {
    let movie = data.get(4..).filter(|data| data.starts_with(b"ftyp"))?;
    let header = &movie[memmem::find(movie, b"mvhd\0")?..];
    let number = |at| Some(u32::from_be_bytes(*header.get(at..)?.first_chunk()?));
    number(20)?.checked_div(number(16)?).filter(|seconds| *seconds > 0).map(u64::from)
}

/// Sums the unpacked sizes that a ZIP file's central directory gives for its XML entries (APPNOTE 4.3.12).
fn zipped_xml_bytes(data: &[u8]) -> u64 {
    let entry_size = |at: usize| {
        let size = u32::from_le_bytes(*data.get(at + 24..)?.first_chunk()?);
        let name_length = u16::from_le_bytes(*data.get(at + 28..)?.first_chunk()?);
        data.get(at + 46..)?.get(..name_length.into())?.ends_with(b".xml").then_some(u64::from(size))
    };
    memmem::find_iter(data, b"PK\x01\x02").filter_map(entry_size).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCX: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";

    #[test]
    fn the_bytes_outrank_the_name() {
        for (data, claimed, expected) in [
            (&b"\xff\xd8\xff\xe0\0\x10JFIF"[..], "image/png", "image/jpeg"),
            (b"\x89PNG\r\n\x1a\n", "application/octet-stream", "image/png"),
            (b"RIFF\0\0\0\0WEBPVP8 ", "image/jpeg", "image/webp"),
            (b"%PDF-1.4\n", "text/plain", PDF),
            (b"<html>Not found</html>", PDF, "text/plain"),
            (b"BMW,Audi\n1,2\n", "text/csv", "text/csv"),
            (b"<svg></svg>", "image/svg+xml", "image/svg+xml"),
            (b"PK\x03\x04\0\0", DOCX, DOCX),
            (b"PK\x03\x04\0\0", "image/png", "application/zip"),
            (b"\xfe\x01", "application/x-own", "application/x-own"),
        ] {
            assert_eq!(media_type(data, claimed), expected, "{claimed}");
        }
    }

    #[test]
    fn a_file_counts_for_its_kind_and_not_its_size() {
        let padded = |start: &[u8]| [start, &vec![0xfe; 2_000_000]].concat();
        let ten_seconds = [&b"\0\0\0\x08ftypmvhd"[..], &[0; 12], &1_000u32.to_be_bytes(), &10_000u32.to_be_bytes()];
        let entry = [&b"PK\x01\x02"[..], &[0; 20], &4_000u32.to_le_bytes(), &[5, 0], &[0; 16], b"a.xml"];

        assert_eq!(tokens(&padded(b"\x89PNG"), "image/png"), IMAGE_TOKENS);
        assert_eq!(tokens(&padded(&ten_seconds.concat()), "video/mp4"), 11 * VIDEO_TOKENS_PER_SECOND);
        assert_eq!(tokens(&padded(&entry.concat()), DOCX), 200);
        assert_eq!(tokens(&padded(b"%PDF /Type/Pages /Type /Page /Type/Page>>"), PDF), 2 * PAGE_TOKENS);
        assert_eq!(tokens(b"PK\x01\x02", DOCX), 0);
    }
}
