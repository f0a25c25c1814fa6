//! Which meter charges what a pod holds.

use super::holding::{Holding, Item};
use crate::api::{
    accelerators::{gpus_in_device, gpus_in_resource, is_accelerator},
    capacity::{Meter, Preset},
};

const GIB: f64 = (1u64 << 30) as f64;

/// The index of the first meter that matches, and how many of its units `holding` is.
pub(super) fn first_match(meters: &[Meter], holding: &Holding) -> Option<(usize, f64)> {
    let label = |key: &str| holding.node?.get(key);
    meters.iter().enumerate().find_map(|(index, meter)| {
        let units = units(meter, holding.item, label)?;
        let mut selector = meter.node_selector.iter().flatten();
        selector.all(|(key, value)| label(key) == Some(value)).then_some((index, units))
    })
}

/// The name of `item`, if it is an accelerator, or a device that some meter counts on other nodes.
pub(super) fn accelerator<'a>(meters: &[Meter], item: Item<'a>) -> Option<&'a str> {
    let (name, is_known) = match item {
        Item::Resource(_, 0.0) => return None,
        Item::Resource(name, _) => (name, is_accelerator(name)),
        Item::Device(device) => (&*device.class, is_accelerator(&device.driver)),
    };
    let mut of_devices = meters.iter().filter(|meter| meter.is_of_devices());
    (is_known || of_devices.any(|meter| units(meter, item, |_| None).is_some())).then_some(name)
}

fn units<'a>(meter: &Meter, item: Item, label: impl Fn(&str) -> Option<&'a str>) -> Option<f64> {
    match (item, meter.preset) {
        (Item::Resource(name, count), Some(Preset::GpuRequests)) => {
            Some(count * gpus_in_resource(name, label)?)
        }
        (Item::Resource("memory", bytes), Some(Preset::MemoryRequests)) => Some(bytes / GIB),
        (Item::Resource(name, count), _) => meter.counts_resource(name).then_some(count),
        (Item::Device(device), Some(Preset::GpuRequests)) => {
            gpus_in_device(&device.driver, &device.name)
        }
        (Item::Device(device), _) => {
            (meter.device_class.as_deref() == Some(&device.class)).then_some(1.0)
        }
    }
}
