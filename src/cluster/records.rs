//! The ConfigMaps that Overdraft stores its data in: how they are named, labelled and encoded.
//!
//! Format 2 is zstd of CBOR, which has field names: a new field needs only `#[serde(default)]`.
//! Format 1, zstd of postcard, is read but never written. The two have different names, so that a
//! replica of the older release finds its own records untouched, in an upgrade or after a rollback.

use std::{collections::BTreeMap, error::Error, io};

use bytes::Bytes;
use jiff::tz::TimeZone;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::{
    ResourceExt,
    api::{ListParams, ObjectMeta, PostParams},
};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned},
    ser,
};

use super::{Cluster, describe};
use crate::{
    api::names,
    engine::{Millis, timestamp},
};

pub const FORMAT: &str = "2";

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("cannot read the ConfigMap {name}: {cause}")]
    Unreadable { name: String, cause: String },
    #[error("cannot encode a record: {0}")]
    Encode(#[from] io::Error),
    #[error("{}", describe(.0))]
    Api(kube::Error),
}

impl From<kube::Error> for RecordError {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

pub trait Record: Serialize + DeserializeOwned {
    /// What it is, in its ConfigMap's name and label.
    const KIND: &str;
    const ZSTD_LEVEL: i32 = zstd::DEFAULT_COMPRESSION_LEVEL;

    /// Postcard has no field names, so this type must never change, at any depth.
    type Format1: DeserializeOwned;

    fn migrate(old: Self::Format1, capacity_uid: &str) -> Self;

    fn name(capacity: &str) -> String {
        format!("{}.{capacity}", Self::KIND)
    }

    fn name_in_format_1(capacity: &str, uid: &str) -> String {
        format!("{}-{capacity}-{}", Self::KIND, uid.split('-').next().unwrap_or(uid))
    }

    /// Selects every record of this kind.
    fn selector() -> String {
        format!("{}={}", names::RECORD, Self::KIND)
    }

    fn encode(&self, capacity: &str) -> io::Result<ConfigMap> {
        let mut plain = Vec::new();
        ciborium::into_writer(self, &mut plain).map_err(io::Error::other)?;
        let mut compressor = zstd::bulk::Compressor::new(Self::ZSTD_LEVEL)?;
        compressor.include_checksum(true)?;
        let bytes = ByteString(compressor.compress(&plain)?);
        let labels = [(names::RECORD, Self::KIND), (names::CAPACITY, capacity)];
        Ok(ConfigMap {
            metadata: ObjectMeta {
                name: Some(Self::name(capacity)),
                labels: Some(labels.map(|(key, value)| (key.into(), value.into())).into()),
                ..ObjectMeta::default()
            },
            data: Some(BTreeMap::from([("format".into(), FORMAT.into())])),
            binary_data: Some(BTreeMap::from([(Self::KIND.into(), bytes)])),
            ..ConfigMap::default()
        })
    }

    fn decode(stored: &ConfigMap) -> Result<Self, RecordError> {
        let format = stored.data.as_ref().and_then(|data| data.get("format"));
        let bytes = stored.binary_data.as_ref().and_then(|data| data.get(Self::KIND));
        let plain = || zstd::decode_all(bytes.map_or(&[][..], |bytes| &bytes.0));
        let decode = || -> Result<Self, Box<dyn Error>> {
            match format.map_or("", String::as_str) {
                FORMAT => Ok(ciborium::from_reader(&plain()?[..])?),
                "1" => {
                    let uid = label(stored, names::CAPACITY_UID);
                    Ok(Self::migrate(postcard::from_bytes(&plain()?)?, uid))
                }
                other => Err(format!("this release does not know its format, {other:?}").into()),
            }
        };
        let name = stored.name_any();
        decode().map_err(|cause| RecordError::Unreadable { name, cause: cause.to_string() })
    }

    /// Fails for a record of this kind that cannot be read.
    fn check(stored: &ConfigMap) -> Result<(), RecordError> {
        if label(stored, names::RECORD) == Self::KIND {
            Self::decode(stored).map(drop)
        } else {
            Ok(())
        }
    }
}

/// A long list of numbers, stored as one string of postcard's varints, which is smaller than CBOR's
/// own. A field that has this type must keep its `T`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Packed<T>(pub Vec<T>);

impl<T> FromIterator<T> for Packed<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Vec::from_iter(items))
    }
}

impl<T: Serialize> Serialize for Packed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return self.0.serialize(serializer);
        }
        serializer.serialize_bytes(&postcard::to_stdvec(&self.0).map_err(ser::Error::custom)?)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Packed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Bytes::deserialize(deserializer)?;
        postcard::from_bytes(&bytes).map(Self).map_err(de::Error::custom)
    }
}

/// As `2027-01`, in UTC. A record with such a label is deleted when that month is long past.
pub fn month_of(time: Millis) -> String {
    timestamp(time).to_zoned(TimeZone::UTC).strftime("%Y-%m").to_string()
}

/// Empty if the record has no such label.
pub fn label<'a>(record: &'a impl ResourceExt, key: &str) -> &'a str {
    record.labels().get(key).map_or("", String::as_str)
}

/// Creates the record if `version` is `None`, or else replaces that version. Returns the new one.
pub async fn write(
    cluster: &Cluster,
    mut record: ConfigMap,
    version: Option<String>,
) -> Result<Option<String>, kube::Error> {
    let (api, params) = (cluster.own::<ConfigMap>(), PostParams::default());
    // With one empty entry, an update stores no managed fields. They are as large as a small record.
    record.metadata.managed_fields = Some(vec![Default::default()]);
    record.metadata.resource_version = version;
    let written = match record.metadata.resource_version {
        Some(_) => api.replace(&record.name_any(), &params, &record).await?,
        None => api.create(&params, &record).await?,
    };
    Ok(written.metadata.resource_version)
}

/// Visits the records that have these labels, in the order of their names, holding few at a time.
pub async fn for_each(
    cluster: &Cluster,
    selector: &str,
    mut visit: impl FnMut(&ConfigMap),
) -> Result<(), kube::Error> {
    let mut params = ListParams::default().labels(selector).limit(20);
    loop {
        let page = cluster.own::<ConfigMap>().list(&params).await?;
        page.items.iter().for_each(&mut visit);
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params = params.continue_token(&token),
            None => return Ok(()),
        }
    }
}
