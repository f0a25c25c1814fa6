//! Tells the second call for a request from the first.
//!
//! The API server calls again if the object was changed after the first call. The second call has
//! another UID, and may reach another replica. So the first answer leaves a note in the object's
//! `metadata.selfLink`, which the API server passes from one webhook to the next, but never stores.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    decision::{Decision, Effect},
    review::{AdmissionRequest, add},
};

#[derive(Deserialize)]
struct Noted<'a> {
    #[serde(borrow)]
    metadata: Note<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note<'a> {
    self_link: Option<&'a str>,
}

/// What is left to do of `decision`, which is less if an earlier call has come to the same one.
pub(super) fn remainder(request: &AdmissionRequest, mut decision: Decision) -> Option<Decision> {
    let note = match decision.effect {
        Effect::Delay(_) => "overdraft.dev/delayed",
        Effect::Hold(_) => "overdraft.dev/held",
        Effect::Warn if decision.record.is_some() => "overdraft.dev/audited",
        // A refusal ends the request, and the API server drops a warning that is repeated.
        _ => return Some(decision),
    };
    // A deletion has no object to change, so it is called for once.
    let Some(object) = request.object else { return Some(decision) };
    let is_repeated = serde_json::from_str::<Noted>(object.get())
        .is_ok_and(|object| object.metadata.self_link == Some(note));
    match &mut decision.effect {
        // Another patch would move the end of the delay.
        Effect::Delay(_) if is_repeated => return None,
        // A client can forge the note in an update, so the hold itself is never left out.
        _ if is_repeated => decision.record = None,
        // A dry run records nothing, and its answer would show the note.
        _ if request.dry_run => {}
        Effect::Delay(patch) | Effect::Hold(patch) => {
            patch.as_array_mut()?.push(add_note(note));
        }
        effect => *effect = Effect::Audit(json!([add_note(note)])),
    }
    Some(decision)
}

fn add_note(note: &str) -> Value {
    add("/metadata/selfLink", note.into())
}
