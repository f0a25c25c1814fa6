//! A cluster in memory, for the unit tests of the webhook and the restraints.

use serde_json::{Value, json};

use super::{
    ClusterView, Namespace,
    restraint::{Plan, Restraint, Wanted},
};
pub use crate::workload::fixtures::*;
use crate::{engine::Stage, workload::NamespaceInventory};

/// When the throttle of [`ClusterView::in_stage`] ends, in seconds.
pub const THROTTLE_ENDS: i64 = 1000;

impl ClusterView {
    /// The namespace `shop`, in the Capacity `retail`. `more` is merged into the Capacity.
    pub fn in_stage(stage: Stage, more: Value) -> Self {
        let until = |from| (stage >= from).then_some(at(THROTTLE_ENDS));
        let throttle = (stage != Stage::NotOverloaded).then(|| {
            json!({
                "expiresAt": at(THROTTLE_ENDS),
                "delayMilliseconds": 20_000,
                "interactiveDelayUntil": until(Stage::InteractiveDelay),
                "interactiveRejectedUntil": until(Stage::InteractiveRejected),
                "allRejectedUntil": until(Stage::AllRejected),
            })
        });
        let throttling = json!({
            "type": "Throttling", "status": if throttle.is_some() { "True" } else { "False" },
            "reason": stage, "message": "", "lastTransitionTime": at(0),
        });
        let status = json!({"throttle": throttle, "conditions": [throttling]});
        let capacity = json!({"spec": {"sku": "F2", "namespaces": ["shop"]}, "status": status});
        let mut view = Self::new("overdraft");
        view.inventory.edit_naming(|naming| naming.engines = engines());
        view.set_namespace("shop", Some(Namespace::default()));
        view.set_capacity("retail", Some(parse(object("retail", merged(capacity, more)))));
        view
    }

    pub fn shop(&mut self) -> &mut NamespaceInventory {
        self.inventory.get_mut("shop")
    }

    pub fn plan(&self, restraint: &mut dyn Restraint, second: i64) -> Plan {
        Wanted { view: self, now: at(second), releasing: false }.plan(restraint)
    }

    pub fn plan_release(&self, restraint: &mut dyn Restraint, second: i64) -> Plan {
        Wanted { view: self, now: at(second), releasing: true }.plan(restraint)
    }
}

impl Wanted<'_> {
    fn plan(&self, restraint: &mut dyn Restraint) -> Plan {
        let mut plan = Plan::default();
        restraint.plan(self, &mut plan);
        plan
    }
}

impl Plan {
    pub fn names(&self) -> Vec<&str> {
        self.edits.iter().map(|edit| &*edit.target.name).collect()
    }

    /// The value at `pointer` in each patch for the objects of one kind, or null where there is none.
    pub fn values(&self, plural: &str, pointer: &str) -> Value {
        let edits = self.edits.iter().filter(|edit| edit.target.plural == plural);
        let steps = edits.flat_map(|edit| &edit.steps);
        steps.map(|step| step.patch.pointer(pointer).cloned().unwrap_or_default()).collect()
    }
}
