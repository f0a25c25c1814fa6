//! The devices that each ResourceClaim holds, and held until lately.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::engine::Millis;

/// By namespace and name: a claim's allocations, oldest first.
#[derive(Debug, Default)]
pub struct Claims(BTreeMap<Box<str>, BTreeMap<Box<str>, Vec<Allocation>>>);

#[derive(Debug)]
pub struct Allocation {
    pub devices: Vec<Device>,
    pub released: Option<Millis>,
}

#[derive(Debug, PartialEq)]
pub struct Device {
    pub class: Box<str>,
    pub driver: Box<str>,
    pub name: Box<str>,
}

impl Claims {
    pub fn get(&self, namespace: &str, name: &str) -> &[Allocation] {
        self.0.get(namespace).and_then(|claims| claims.get(name)).map_or(&[], Vec::as_slice)
    }

    /// `devices` is empty if the claim is not allocated, or is gone.
    pub fn put(&mut self, namespace: &str, name: &str, devices: Vec<Device>, now: Millis) {
        let current = self.get(namespace, name).last().filter(|it| it.released.is_none());
        if current.map_or(&[][..], |it| &it.devices) == devices {
            return;
        }
        let all = self.0.entry(namespace.into()).or_default().entry(name.into()).or_default();
        if let Some(last) = all.last_mut() {
            last.released.get_or_insert(now);
        }
        all.extend((!devices.is_empty()).then_some(Allocation { devices, released: None }));
    }

    /// Takes up an allocation that ended before the watch began, unless a later one is known.
    pub fn recall(&mut self, namespace: &str, name: &str, devices: Vec<Device>, now: Millis) {
        if self.get(namespace, name).is_empty() {
            self.put(namespace, name, devices, now);
            self.put(namespace, name, Vec::new(), now);
        }
    }

    pub fn release_unless(&mut self, exists: impl Fn(&str, &str) -> bool, now: Millis) {
        for (namespace, claims) in &mut self.0 {
            let gone = claims.iter_mut().filter(|(name, _)| !exists(namespace, name));
            for allocation in gone.filter_map(|(_, all)| all.last_mut()) {
                allocation.released.get_or_insert(now);
            }
        }
    }

    pub fn forget_before(&mut self, time: Millis) {
        self.0.retain(|_, claims| {
            claims.retain(|_, all| {
                all.retain(|it| it.released.is_none_or(|released| released > time));
                !all.is_empty()
            });
            !claims.is_empty()
        });
    }
}

/// The fields of a ResourceClaim that tell what it holds, in `v1` and in the betas.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaimManifest {
    spec: WithDevices,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    allocation: WithDevices,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WithDevices {
    devices: Devices,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Devices {
    requests: Vec<Request>,
    results: Vec<Allocated>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    name: String,
    device_class_name: String,
    exactly: Option<Box<Request>>,
    first_available: Vec<Request>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allocated {
    request: String,
    driver: Box<str>,
    device: Box<str>,
    admin_access: bool,
}

impl ClaimManifest {
    /// Leaves out admin access, which monitors a device and takes it from nobody.
    pub fn into_devices(self) -> Vec<Device> {
        let results = self.status.allocation.devices.results.into_iter();
        let device = |it: Allocated| Device {
            class: class_of(&self.spec.devices.requests, &it.request).unwrap_or("").into(),
            driver: it.driver,
            name: it.device,
        };
        results.filter(|it| !it.admin_access).map(device).collect()
    }
}

/// `path` is a request's name, or `request/alternative`.
fn class_of<'a>(requests: &'a [Request], path: &str) -> Option<&'a str> {
    let named = |name| requests.iter().find(|request| request.name == name);
    match path.split_once('/') {
        Some((name, alternative)) => class_of(&named(name)?.first_available, alternative),
        None => named(path).map(|it| &*it.exactly.as_deref().unwrap_or(it).device_class_name),
    }
}
