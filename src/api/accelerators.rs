//! The names under which device plugins and drivers hand out GPUs, and how much of a GPU each is.

/// NVIDIA's larger GPUs have this many compute slices.
const MIG_SLICES: f64 = 7.0;
/// The drivers whose devices in a ResourceClaim are GPUs.
const GPU_DRIVERS: [&str; 3] = ["gpu.nvidia.com", "gpu.amd.com", "gpu.intel.com"];
const INTEL_GPUS: [&str; 3] = ["gpu.intel.com/i915", "gpu.intel.com/xe", "gpu.intel.com/dxg"];
/// AMD's compute partitions, and how many of each an MI300X is split into.
const AMD_PARTITIONS: [(&str, f64); 5] =
    [("spx", 1.0), ("dpx", 2.0), ("tpx", 3.0), ("qpx", 4.0), ("cpx", 8.0)];
/// How the words in the names of accelerators begin.
const ACCELERATORS: [&str; 9] =
    ["gpu", "vgpu", "tpu", "npu", "fpga", "neuron", "gaudi", "ascend", "mlu"];

pub fn is_gpu(resource: &str) -> bool {
    gpus_in_resource(resource, |_| None).is_some()
}

/// How much of a GPU one of `resource` is, on the node that has these labels. `None` if it is no GPU.
pub fn gpus_in_resource<'a>(
    resource: &str,
    label: impl Fn(&str) -> Option<&'a str>,
) -> Option<f64> {
    // NVIDIA's plugin may rename a share, but its labels keep the name of what is shared.
    let unshared = resource.strip_suffix(".shared").unwrap_or(resource);
    let number = |key: &str| label(key)?.parse::<u32>().ok().filter(|it| *it > 0).map(f64::from);
    let part = match unshared.split_once('/')? {
        // With the MIG strategy `single`, and on GKE, only the node tells that this is an instance.
        ("nvidia.com", "gpu") => number("nvidia.com/gpu.slices.ci")
            .or_else(|| compute_slices(label("cloud.google.com/gke-gpu-partition-size")?))
            .map_or(1.0, |slices| slices / MIG_SLICES),
        ("nvidia.com", name) => compute_slices(name.strip_prefix("mig-")?)? / MIG_SLICES,
        ("amd.com", "gpu") => {
            label("amd.com/compute-memory-partition").and_then(amd_partition).unwrap_or(1.0)
        }
        ("amd.com", name) => amd_partition(name)?,
        (_, "gpu") => 1.0,
        _ => INTEL_GPUS.contains(&resource).then_some(1.0)?,
    };
    let replicas = number(&format!("{unshared}.replicas"))
        .or_else(|| number("cloud.google.com/gke-max-shared-clients-per-gpu"));
    Some(part / replicas.unwrap_or(1.0))
}

/// How much of a GPU a claimed device is. `None` if it is no GPU.
pub fn gpus_in_device(driver: &str, device: &str) -> Option<f64> {
    // NVIDIA's driver names a MIG instance as `gpu-0-mig-3g40gb-9-4`.
    let slices = device.split_once("-mig-").and_then(|(_, profile)| compute_slices(profile));
    GPU_DRIVERS.contains(&driver).then(|| slices.map_or(1.0, |slices| slices / MIG_SLICES))
}

/// Whether a resource or a driver is for an accelerator, as far as its name tells. Many extended
/// resources are something else, such as a network card.
pub fn is_accelerator(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let mut words = lower.split(|it: char| !it.is_ascii_alphanumeric());
    is_gpu(name) || words.any(|word| ACCELERATORS.iter().any(|it| word.starts_with(it)))
}

/// A MIG profile starts with its compute slices: `3g.40gb` has three, and `1c.3g.40gb` one.
fn compute_slices(profile: &str) -> Option<f64> {
    profile.split_once(['c', 'g'])?.0.parse::<u8>().ok().map(f64::from)
}

/// `style` is as `cpx_nps4`.
fn amd_partition(style: &str) -> Option<f64> {
    let (compute, _) = style.split_once("_nps")?;
    AMD_PARTITIONS.iter().find(|(name, _)| *name == compute).map(|(_, parts)| 1.0 / parts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Labels;

    #[test]
    fn a_resource_counts_as_the_part_of_a_gpu_that_it_is() {
        let replicas = ("nvidia.com/gpu.replicas", "4");
        let on_gke = [
            ("cloud.google.com/gke-gpu-partition-size", "2g.10gb"),
            ("cloud.google.com/gke-max-shared-clients-per-gpu", "3"),
        ];
        let cases: [(_, &[_], _); 16] = [
            ("nvidia.com/gpu", &[], 1.0),
            ("nvidia.com/gpu", &[("nvidia.com/gpu.replicas", "0")], 1.0),
            ("nvidia.com/gpu", &[replicas], 0.25),
            ("nvidia.com/gpu.shared", &[replicas], 0.25),
            ("nvidia.com/gpu.shared", &[], 1.0),
            ("nvidia.com/gpu", &[("nvidia.com/gpu.slices.ci", "2"), replicas], 2.0 / 28.0),
            ("nvidia.com/gpu", &on_gke, 2.0 / 21.0),
            ("nvidia.com/mig-3g.40gb", &[replicas], 3.0 / 7.0),
            ("nvidia.com/mig-1c.3g.40gb", &[], 1.0 / 7.0),
            ("nvidia.com/mig-1g.10gb.me", &[], 1.0 / 7.0),
            (
                "nvidia.com/mig-1g.5gb.shared",
                &[("nvidia.com/mig-1g.5gb.replicas", "2")],
                1.0 / 14.0,
            ),
            ("amd.com/gpu", &[replicas], 1.0),
            ("amd.com/gpu", &[("amd.com/compute-memory-partition", "cpx_nps4")], 0.125),
            ("amd.com/dpx_nps1", &[], 0.5),
            ("gpu.intel.com/xe", &[], 1.0),
            ("example.com/gpu", &[], 1.0),
        ];
        for (resource, labels, expected) in cases {
            let labels: Labels = labels.iter().copied().collect();
            let gpus = gpus_in_resource(resource, |key| labels.get(key)).unwrap();
            assert!((gpus - expected).abs() < 1e-12, "{resource} on {labels:?} is {gpus}");
        }
        for other in ["cpu", "nvidia.com/gpumem", "gpu.intel.com/i915_monitoring", "amd.com/nic"] {
            assert!(!is_gpu(other), "{other}");
        }
    }

    #[test]
    fn only_a_gpu_drivers_devices_are_gpus() {
        assert_eq!(gpus_in_device("gpu.amd.com", "gpu-1-128"), Some(1.0));
        assert_eq!(gpus_in_device("gpu.nvidia.com", "gpu-1-mig-2g47gb-14-0"), Some(2.0 / 7.0));
        assert_eq!(gpus_in_device("compute-domain.nvidia.com", "channel-0"), None);
    }

    #[test]
    fn network_cards_are_no_accelerators() {
        let accelerators = ["google.com/tpu", "huawei.com/Ascend910", "nvidia.com/mig-1g.5gb"];
        assert_eq!(accelerators.map(is_accelerator), [true; 3]);
        let others = ["rdma/hca", "vpc.amazonaws.com/efa", "example.com/input"];
        assert_eq!(others.map(is_accelerator), [false; 3]);
    }
}
