//! Takes a WAV file's metadata out before `hound` sees it, which misreads a chunk of odd length.

use std::io::{self, Cursor, Read};

/// The longest form of the chunk has 40.
const MOST_FORMAT_BYTES: u64 = 1024;

fn take(input: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(count).read_to_end(&mut bytes).map(|_| bytes)
}

/// The file with only its format and its samples. What is no WAV file is left for `hound` to refuse.
pub fn without_metadata(mut input: Box<dyn Read>) -> io::Result<Box<dyn Read>> {
    let mut kept = take(&mut input, 12)?;
    while kept.starts_with(b"RIFF")
        && let Ok(head @ [_, _, _, _, size @ ..]) = <[u8; 8]>::try_from(take(&mut input, 8)?)
    {
        let size = u32::from_le_bytes(size);
        let padded = u64::from(size).next_multiple_of(2);
        if head.starts_with(b"data") {
            if size == u32::MAX || size == 0 && !take(&mut input, 1)?.is_empty() {
                return Err(io::Error::other(
                    "its header does not state its length, as when it is written to a pipe or a recording is cut off; save it again",
                ));
            }
            kept.extend(head);
            break;
        } else if head.starts_with(b"fmt ") && padded <= MOST_FORMAT_BYTES {
            kept.truncate(12);
            kept.extend(head.into_iter().chain(take(&mut input, padded)?));
        } else {
            io::copy(&mut input.by_ref().take(padded), &mut io::sink())?;
        }
    }
    Ok(Box::new(Cursor::new(kept).chain(input)))
}
