//! The AdmissionReview on the wire. The objects in it stay unread until they are needed.

use std::borrow::Cow;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

#[derive(Deserialize)]
pub(super) struct Review<'a> {
    #[serde(borrow)]
    pub request: AdmissionRequest<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AdmissionRequest<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub resource: Resource<'a>,
    #[serde(borrow, default)]
    pub sub_resource: Cow<'a, str>,
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow, default)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub user_info: UserInfo<'a>,
    /// Absent in a deletion.
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    /// Absent in a creation.
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Deserialize)]
pub(super) struct Resource<'a> {
    #[serde(borrow, default)]
    pub group: Cow<'a, str>,
    #[serde(borrow)]
    pub resource: Cow<'a, str>,
}

#[derive(Deserialize)]
pub(super) struct UserInfo<'a> {
    #[serde(borrow, default)]
    pub username: Cow<'a, str>,
    #[serde(borrow, default)]
    extra: Extra<'a>,
}

/// The API server fills these in from a token that is bound to a pod.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra<'a> {
    #[serde(borrow, rename = "authentication.kubernetes.io/pod-name")]
    pod_name: Vec<Cow<'a, str>>,
    #[serde(borrow, rename = "authentication.kubernetes.io/pod-uid")]
    pod_uid: Vec<Cow<'a, str>>,
}

impl UserInfo<'_> {
    /// As `namespace:name`.
    pub fn service_account(&self) -> Option<&str> {
        self.username.strip_prefix("system:serviceaccount:")
    }

    /// The namespace, name and UID of the pod whose token the request came with.
    pub fn pod(&self) -> Option<(&str, &str, &str)> {
        let (namespace, _) = self.service_account()?.split_once(':')?;
        Some((namespace, self.extra.pod_name.first()?, self.extra.pod_uid.first()?))
    }
}

impl AdmissionRequest<'_> {
    /// The AdmissionReview that answers this request with `response`.
    pub fn answer(&self, mut response: Value) -> String {
        response["uid"] = self.uid.as_ref().into();
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string()
    }
}

pub(super) fn allow() -> Value {
    json!({"allowed": true})
}

/// A 403, because clients retry a 429 without a word.
pub(super) fn forbid(message: &str) -> Value {
    json!({"allowed": false, "status": {"code": 403, "reason": "Forbidden", "message": message}})
}

pub(super) fn warn(message: &str) -> Value {
    json!({"allowed": true, "warnings": [message]})
}

pub(super) fn patch(operations: &Value) -> Value {
    let patch = ByteString(operations.to_string().into_bytes());
    json!({"allowed": true, "patchType": "JSONPatch", "patch": patch})
}

pub(super) fn warn_and_patch(message: &str, operations: &Value) -> Value {
    let mut response = patch(operations);
    response["warnings"] = json!([message]);
    response
}

/// One operation of a JSON patch.
pub(super) fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}
