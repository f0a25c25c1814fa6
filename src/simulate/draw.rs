//! Gathers what the page of a run shows.

use std::cmp::Reverse;

use super::{Replay, Usage, summarize};
use crate::{
    engine::cu_seconds,
    report::simulation::{Band, Summary, Timeline, page},
};

/// Workspaces beyond these share one band.
const NAMED_BANDS: usize = 4;

/// Runs `replay` to its end. Returns its page, and the summary that the page shows.
pub fn draw(replay: Replay<'_>, on_timepoint: impl Fn()) -> (String, Summary) {
    let (usage, policy) = (replay.usage, replay.policy);
    let mut timeline = Timeline::new(replay.account.closed_until(), replay.end(), policy.timepoint);
    let summary = summarize(replay, |timepoint| {
        timeline.add(timepoint);
        on_timepoint();
    });
    (page(&summary, policy, &timeline, &bands(&timeline, usage)), summary)
}

/// The largest workspaces, and then the rest.
fn bands(timeline: &Timeline, usage: &Usage) -> Vec<Band> {
    let demand = usage.demand_by_workspace();
    let mut ranked: Vec<_> = (0..demand.len()).collect();
    ranked.sort_by_key(|index| (Reverse(demand[*index]), &usage.workspaces[*index]));
    ranked.truncate(NAMED_BANDS);
    let names = ranked.iter().map(|index| usage.workspaces[*index].clone());
    let rest = demand.len() - ranked.len();
    let names = names.chain((rest > 0).then(|| format!("{rest} more")));
    let mut bands: Vec<_> =
        names.map(|name| Band { name, cu: vec![0.0; timeline.slices.len()] }).collect();

    for flow in &usage.flows {
        let rank = ranked.iter().position(|index| *index == flow.workspace as usize);
        let band = &mut bands[rank.unwrap_or(NAMED_BANDS)];
        let (start, end) = (flow.start, flow.end());
        let cu = cu_seconds(flow.amount()) * 1000.0 / (end - start) as f64;
        for index in timeline.slice_at(start)..=timeline.slice_at(end - 1) {
            let overlap =
                end.min(timeline.start_of(index + 1)) - start.max(timeline.start_of(index));
            let width = timeline.slices[index].timepoints * timeline.timepoint;
            band.cu[index] += cu * overlap as f64 / width as f64;
        }
    }
    bands
}
