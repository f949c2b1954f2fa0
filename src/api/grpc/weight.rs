//! What a message will take in memory, found without decoding it. Two bytes on the wire can be a
//! thousand once they are decoded.

use prost::encoding::{self, DecodeContext, WireType};
use prost_reflect::{Kind, MessageDescriptor};

/// One of our own messages, with the model's form of it.
const OWN_MESSAGE_BYTES: usize = 1024;
/// A map's entry, or a value of a Struct.
const SMALL_MESSAGE_BYTES: usize = 128;
const FIELD_BYTES: usize = 48;
/// Prost refuses what is nested deeper.
const DEEPEST: usize = 100;

pub fn of(message: &MessageDescriptor, bytes: &[u8]) -> usize {
    // Its texts are held twice over: decoded, and as they are stored.
    let mut weight = 2 * bytes.len();
    // Bytes that make no message are refused when they are decoded.
    _ = add_fields(message, bytes, DEEPEST, &mut weight);
    weight
}

fn add_fields(
    message: &MessageDescriptor,
    mut bytes: &[u8],
    depth: usize,
    weight: &mut usize,
) -> Option<()> {
    // Looking a field up takes longer than all the rest, and a list's items follow one another.
    let mut latest = (0, None);
    while !bytes.is_empty() {
        let (number, wire_type) = encoding::decode_key(&mut bytes).ok()?;
        if wire_type != WireType::LengthDelimited {
            encoding::skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?;
            continue;
        }
        let length = prost::decode_length_delimiter(&mut bytes).ok()?;
        let content;
        (content, bytes) = bytes.split_at_checked(length)?;
        if latest.0 != number {
            latest = (number, inner_message(message, number));
        }
        let Some((inner, own_weight)) = &latest.1 else {
            *weight += FIELD_BYTES;
            continue;
        };
        *weight += own_weight;
        add_fields(inner, content, depth.checked_sub(1)?, weight)?;
    }
    Some(())
}

/// The message that a field holds, if it holds one, and what that weighs while it is empty.
fn inner_message(message: &MessageDescriptor, number: u32) -> Option<(MessageDescriptor, usize)> {
    let Kind::Message(inner) = message.get_field(number)?.kind() else { return None };
    let is_small = inner.is_map_entry() || inner.package_name() == super::codec::GOOGLE;
    Some((inner, if is_small { SMALL_MESSAGE_BYTES } else { OWN_MESSAGE_BYTES }))
}

#[cfg(test)]
mod tests {
    use crate::proto::DESCRIPTOR_POOL;

    #[test]
    fn a_message_weighs_by_what_it_becomes() {
        let batch = DESCRIPTOR_POOL.get_message_by_name("firesteel.v1.BatchSubmitJobsRequest");
        let table: [(&[u8], usize); 4] = [
            (b"", 0),
            (b"\x0a\x00\x0a\x00", 2056),
            (b"\x0a\x05\x0a\x03\x0a\x01x", 2110),
            (b"\x0a\x7f", 4),
        ];
        for (bytes, weight) in table {
            assert_eq!(super::of(batch.as_ref().unwrap(), bytes), weight, "{bytes:?}");
        }
    }
}
