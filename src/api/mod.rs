//! The resources of `overdraft.dev/v1alpha1`, from which `crds/` is generated.

pub mod accelerators;
pub mod capacity;
pub mod connection_factory;
pub mod dehydration;
mod duration;
mod file;
mod invalid_spec;
pub mod names;
mod pod_template;
mod quantity;
pub mod refusal;
mod selector;

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::CustomResourceExt;
use schemars::{Schema, SchemaGenerator};

pub use capacity::Capacity;
pub use connection_factory::ConnectionFactory;
pub use dehydration::DehydrationPolicy;
pub use duration::Duration;
pub use file::from_yaml;
pub use invalid_spec::InvalidSpec;
pub use pod_template::{PodTemplate, Resources};
pub use quantity::Quantity;
pub use selector::{Labels, Selector};

pub fn definitions() -> Vec<CustomResourceDefinition> {
    vec![Capacity::crd(), ConnectionFactory::crd(), DehydrationPolicy::crd()]
}

/// The schema of a status's `conditions`.
pub fn conditions_schema(generator: &mut SchemaGenerator) -> Schema {
    schemars::json_schema!({
        "type": "array",
        "maxItems": 16,
        "items": generator.subschema_for::<Condition>(),
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
    })
}
