//! The API's generated types. The comments in `proto/` are its contract.

#[allow(clippy::all, missing_docs)]
mod generated {
    tonic::include_proto!("firesteel.v1");
}

pub use generated::*;

/// The encoded `FileDescriptorSet` of the API and of what it imports.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// [`DESCRIPTORS`], for looking things up.
#[cfg(feature = "server")]
pub(crate) static DESCRIPTOR_POOL: std::sync::LazyLock<prost_reflect::DescriptorPool> =
    std::sync::LazyLock::new(|| {
        prost_reflect::DescriptorPool::decode(DESCRIPTORS).expect("the build has compiled them")
    });

/// The message as grpcurl shows it.
#[cfg(feature = "server")]
pub(crate) fn to_json<M: prost::Name>(message: &M) -> serde_json::Value {
    to_json_with(message, &prost_reflect::SerializeOptions::new())
}

#[cfg(feature = "server")]
pub(crate) fn to_json_with<M: prost::Name>(
    message: &M,
    options: &prost_reflect::SerializeOptions,
) -> serde_json::Value {
    let descriptor = DESCRIPTOR_POOL
        .get_message_by_name(&M::full_name())
        .expect("it is one of the API's messages");
    let message =
        prost_reflect::DynamicMessage::decode(descriptor, message.encode_to_vec().as_slice());
    message
        .ok()
        .and_then(|message| {
            message.serialize_with_options(serde_json::value::Serializer, options).ok()
        })
        .unwrap_or_default()
}

impl JobState {
    /// Whether a job in this state has ended.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }

    /// The state without its prefix, such as `RUNNING`.
    pub fn name(self) -> &'static str {
        self.as_str_name().trim_start_matches("JOB_STATE_")
    }
}
