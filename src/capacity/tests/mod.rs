//! `CpuUsage` and `MemoryUsage` where samples are few, late or wrong, from the samples to the bill.

mod any_order;
mod world;

use serde_json::json;

use self::world::{GIB, World};
use crate::{engine::CU_SECOND, metering::NoSamples};

/// A sample every 15 s.
fn every(from: i64, until: i64, value: impl Fn(f64) -> f64) -> impl Iterator<Item = (i64, f64)> {
    (from..=until).step_by(15).map(move |time| (time, value(time as f64)))
}

fn excess(world: &World) -> Option<NoSamples> {
    world.checkpoint.metering.meters["m"].unmeasured.coverage.excess()
}

fn stretches(world: &World) -> usize {
    world.checkpoint.metering.meters["m"].unmeasured.runs.len()
}

#[test]
fn a_short_pod_is_charged_its_request_with_no_sample_or_one_from_its_first_moments() {
    for preset in ["CpuUsage", "MemoryUsage"] {
        let mut world = World::new(preset);
        world.run("unseen", 5, Some(12), 2.0);
        world.run("glimpsed", 25, Some(43), 2.0);
        world.scrape("glimpsed", [(25, 0.01)]);
        assert_eq!(world.until(110), 50.0, "{preset}");
        assert_eq!(world.billed(), (50 * CU_SECOND, 50 * CU_SECOND));
        assert_eq!((world.until(4000), stretches(&world)), (50.0, 0));
    }
}

#[test]
fn a_container_with_two_samples_is_never_charged_by_request() {
    // Scraped every minute, so that timepoints close before it has a second sample.
    for (preset, samples, expected) in [
        ("CpuUsage", [(10, 0.0), (85, 75.0)], 140.0),
        ("MemoryUsage", [(10, 1e3), (85, GIB)], 140.0),
    ] {
        let mut world = World::new(preset);
        world.run("p", 10, Some(150), 64.0);
        world.scrape("p", samples).stall(0..65).stall(66..125);
        for time in (0..600).step_by(30) {
            world.until(time);
            assert_eq!(world.billed().1, 0, "{preset} at {time}");
        }
        assert_eq!((world.until(600), stretches(&world)), (expected, 0), "{preset}");
    }
}

#[test]
fn the_first_sample_of_a_life_that_is_not_reported_yet_does_not_measure_the_one_before() {
    for preset in ["CpuUsage", "MemoryUsage"] {
        let mut world = World::new(preset);
        world.run("p", 5, Some(13), 2.0);
        world.scrape("p", [(28, 0.01)]);
        assert_eq!(world.until(300), 16.0, "{preset}");
    }
}

#[test]
fn one_sample_from_later_in_a_life_measures_it() {
    let mut world = World::new("CpuUsage");
    world.run("p", 0, Some(50), 64.0);
    world.scrape("p", [(40, 20.0)]);
    assert_eq!(world.until(300), 25.0);
}

#[test]
fn an_unscraped_node_is_charged_by_request_until_its_counter_tells_the_truth() {
    let mut world = World::new("CpuUsage");
    world.run("p", 0, None, 4.0);
    world.scrape("p", every(7200, 9000, |time| time / 4.0));
    assert_eq!(world.until(7190), 4.0 * 7170.0);
    assert!(world.checkpoint.account.carry() > 20_000 * CU_SECOND);
    world.fail_over();
    assert_eq!((world.until(7310), world.billed().1), (7290.0 / 4.0, 0));
    assert!(world.checkpoint.account.outstanding() < 150 * CU_SECOND);
    assert_eq!(world.checkpoint.account.last_day().next(), Some(("a", world.billed().0)));
}

#[test]
fn a_refund_leaves_the_debt_of_what_was_really_used_and_of_the_neighbours() {
    let world = |samples_from: i64| {
        let mut world = World::new("CpuUsage");
        world.run("p", 0, None, 4.0);
        world.scrape("p", every(samples_from, 9000, |time| 2.0 * time));
        world.run("neighbour", 3000, Some(3600), 0.0);
        world.scrape("neighbour", every(3000, 3600, |time| 5.0 * (time - 3000.0)));
        world.until(4400);
        world.checkpoint.account
    };
    let (on_time, corrected) = (world(0), world(4200));
    assert_eq!(corrected.total_usage(), on_time.total_usage());
    // The SKU went unused for the three minutes in which the first samples were waited for.
    let difference = corrected.outstanding() - on_time.outstanding();
    assert!((0..=180 * CU_SECOND).contains(&difference), "{difference}");
    assert!(on_time.outstanding() > 7000 * CU_SECOND);
}

#[test]
fn a_refund_of_what_has_been_paid_forgives_no_other_debt() {
    let world = |request: f64| {
        let mut world = World::new("MemoryUsage");
        world.run("p", 0, Some(600), request);
        world.scrape("p", every(0, 600, |_| 1.0)).stall(0..2400);
        world.run("neighbour", 1800, None, 0.0);
        world.scrape("neighbour", every(1800, 3000, |_| 5.0 * GIB));
        world.until(2600);
        (world.checkpoint.account.total_usage(), world.checkpoint.account.outstanding())
    };
    assert_eq!(world(1.0), world(0.0));
}

#[test]
fn a_gap_in_memory_keeps_its_charge_by_request_unless_it_is_filled_in() {
    let mut world = World::new("MemoryUsage");
    world.run("p", 0, Some(1200), 4.0);
    let mut filled_in = world.clone();
    world.scrape("p", every(0, 300, |_| GIB).chain(every(900, 1200, |_| GIB)));
    assert_eq!(world.until(1500), 600.0 + 4.0 * 600.0);
    filled_in.scrape("p", every(0, 1200, |_| GIB)).stall(301..900);
    assert!(filled_in.until(890) > 2000.0);
    assert_eq!(filled_in.until(1500), 1200.0);
}

#[test]
fn the_memory_of_a_life_ends_with_it() {
    let mut world = World::new("MemoryUsage");
    world.run("p", 0, Some(100), 0.0);
    world.run("p", 102, Some(302), 0.0);
    world.scrape("p", every(0, 100, |_| 8.0 * GIB));
    world.scrape("p", every(105, 300, |_| GIB));
    assert_eq!(world.until(500), 800.0 + 200.0);
}

#[test]
fn lives_that_share_a_series_are_each_counted_from_zero() {
    let mut world = World::new("CpuUsage");
    let starts = [0, 50, 100, 160, 240];
    starts.iter().for_each(|start| world.run("p", *start, Some(start + 40), 64.0));
    // VictoriaMetrics shows the end of a series as NaN.
    let life = |start: i64| [(start + 10, 10.0), (start + 30, 30.0), (start + 45, f64::NAN)];
    world.scrape("p", starts.into_iter().flat_map(life)).series.has_id = false;
    assert_eq!((world.until(600), world.dropped_samples()), (200.0, 0));
}

#[test]
fn a_series_without_an_id_goes_on_from_the_cursor_that_all_its_runs_shared() {
    let mut world = World::new("CpuUsage");
    world.scrape("p", every(0, 600, |time| time)).series.has_id = false;
    assert_eq!(world.until(110), 90.0);
    world.run("p", 0, None, 64.0);
    assert_eq!(world.until(410), 390.0);
}

#[test]
fn a_sandbox_is_charged_by_its_pods_cgroup_and_any_other_pod_by_its_containers() {
    for (preset, value) in [("CpuUsage", (|time| time) as fn(f64) -> f64), ("MemoryUsage", |_| GIB)]
    {
        for share_of_container in [None, Some(0.0), Some(0.5)] {
            let mut world = World::new(preset);
            world.run("p", 0, Some(310), 64.0);
            world.scrape("p", every(0, 300, value)).series.container = "".into();
            if let Some(share) = share_of_container {
                world.scrape("p", every(0, 300, |time| share * value(time)));
            }
            let expected = if share_of_container == Some(0.5) { 155.0 } else { 310.0 };
            assert_eq!(world.until(900), expected, "{preset} {share_of_container:?}");
        }
    }
}

#[test]
fn a_sample_of_more_than_the_node_has_is_dropped() {
    let mut world = World::new("CpuUsage");
    world.node_size = Some(4.0);
    world.run("p", 0, Some(300), 0.0);
    world.scrape("p", every(0, 300, |time| if time < 100.0 { time } else { time + 500.0 }));
    assert_eq!(world.until(500), 285.0);

    let mut world = World::new("MemoryUsage");
    world.node_size = Some(16.0 * GIB);
    world.run("p", 0, Some(300), 0.0);
    world.scrape("p", every(0, 300, |time| if time == 90.0 { 17.0 * GIB } else { GIB }));
    assert_eq!((world.until(500), world.dropped_samples()), (300.0, 1));
}

#[test]
fn a_meter_can_leave_unmeasured_time_free() {
    let mut world =
        World::of(json!({"name": "m", "preset": "CpuUsage", "whenUnmeasured": "Nothing"}));
    world.run("short", 5, Some(12), 2.0);
    world.run("late", 0, Some(900), 2.0);
    world.scrape("late", every(600, 900, |time| time));
    assert_eq!((world.until(590), excess(&world)), (0.0, None));
    assert_eq!(world.until(1200), 900.0);
}

#[test]
fn free_time_above_5_percent_of_the_last_hour_has_its_largest_cause() {
    let with_short_pods = |count: i64| {
        let mut world = World::new("CpuUsage");
        world.run("steady", 0, None, 0.0);
        world.scrape("steady", every(0, 6000, |time| time));
        (0..count).for_each(|it| world.run(&format!("ci-{it}"), 30 * it, Some(30 * it + 10), 0.0));
        world.until(1010);
        world
    };
    assert_eq!(excess(&with_short_pods(5)), None);
    let mut world = with_short_pods(6);
    world.fail_over();
    assert_eq!(excess(&world), Some(NoSamples::ShortLived));
    world.run("unscraped", 1020, Some(1500), 0.0);
    world.until(1600);
    assert_eq!(excess(&world), Some(NoSamples::NotScraped));
    world.until(5200);
    assert_eq!(excess(&world), None);
}

#[test]
fn the_state_for_thousands_of_short_pods_is_bounded() {
    let mut world = World::new("CpuUsage");
    (0..2000).for_each(|it| world.run(&format!("ci-{it}"), it / 2, Some(it / 2 + 5), 1.0));
    assert_eq!((world.until(1100), stretches(&world) <= 1000), (10_000.0, true));
}

#[test]
fn a_refund_goes_to_the_month_that_was_charged() {
    // February begins at this second.
    let month_end = 1_440_000;
    let mut world = World::new("CpuUsage").starting_at(month_end - 600);
    world.run("p", month_end - 600, None, 4.0);
    world.scrape(
        "p",
        every(month_end + 300, month_end + 900, |time| time - (month_end - 600) as f64),
    );
    assert_eq!(world.until(month_end + 620), 1200.0);
    assert_eq!(world.billed(), (1200 * CU_SECOND, 0));
    assert_eq!(world.checkpoint.totals.by_request.values().sum::<i128>(), 0);
}
