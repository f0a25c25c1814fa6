//! However samples are held up, the total in the end is that of the samples alone.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::world::{GIB, World};

const END: i64 = 2700;

#[derive(Clone, Debug)]
struct Life {
    /// Since the end of the life before.
    pause: i64,
    length: i64,
    /// What it uses between one sample and the next, in quarters.
    quarters: Vec<u8>,
}

#[derive(Clone, Debug)]
struct Container {
    lives: Vec<Life>,
    request: u8,
    has_id: bool,
    scrape_interval: i64,
    /// Each begins at one time, and all that it held up arrives at the other.
    stalls: Vec<(i64, i64)>,
    /// Its counters' samples from this time never arrive, and later ones tell what was used.
    gap: (i64, i64),
}

fn container() -> impl Strategy<Value = Container> {
    let life = (2..60_i64, 130..500_i64, vec(1..16_u8, 1..20));
    let life = life.prop_map(|(pause, length, quarters)| Life { pause, length, quarters });
    let span = || (0..1500_i64, 1..600_i64).prop_map(|(from, length)| (from, from + length));
    let interval = prop::sample::select(vec![10, 15, 30, 60]);
    (vec(life, 1..4), 0..9_u8, any::<bool>(), interval, vec(span(), 0..4), span()).prop_map(
        |(lives, request, has_id, scrape_interval, stalls, gap)| Container {
            lives,
            request,
            has_id,
            scrape_interval,
            stalls,
            gap,
        },
    )
}

/// Adds it to `world`, and returns what it used in quarters of a CU-second.
fn add(world: &mut World, pod: &str, container: &Container, is_memory: bool) -> i64 {
    let (mut finished, mut used, mut series) = (0, 0, Vec::<Vec<(i64, f64)>>::new());
    for life in &container.lives {
        let started = finished + life.pause;
        finished = started + life.length;
        world.run(pod, started, Some(finished), container.request.into());
        // A life's last seconds are estimated from the samples that are there then, and for good.
        let steady_from = finished - 160;
        let (mut counter, mut samples) = (0, Vec::new());
        for time in started + 1..=finished {
            let step = (time - 1).min(steady_from) / container.scrape_interval;
            let quarters = i64::from(life.quarters[step.max(0) as usize % life.quarters.len()]);
            counter += quarters;
            let (gap_start, gap_end) = container.gap;
            let is_lost = !is_memory && (gap_start..gap_end.min(steady_from)).contains(&time);
            if time % container.scrape_interval == 0 && !is_lost {
                let value = if is_memory { quarters as f64 * GIB } else { counter as f64 };
                samples.push((time, value / 4.0));
            }
        }
        used += counter;
        match series.last_mut().filter(|_| !container.has_id) {
            Some(shared) => shared.extend(samples),
            None => series.push(samples),
        }
    }
    for samples in series {
        let scraped = world.scrape(pod, samples);
        scraped.series.has_id = container.has_id;
        container.stalls.iter().for_each(|(from, until)| _ = scraped.stall(*from..*until));
    }
    used
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn gaps_late_samples_and_charges_by_request_leave_the_total_of_the_samples(
        containers in vec(container(), 1..4),
        is_memory: bool,
        failovers in vec(0..END, 0..4),
    ) {
        let mut world = World::new(if is_memory { "MemoryUsage" } else { "CpuUsage" });
        let pods = containers.iter().enumerate();
        let quarters: i64 = pods.map(|(pod, it)| add(&mut world, &pod.to_string(), it, is_memory)).sum();
        let mut failovers = failovers;
        failovers.sort_unstable();
        for time in failovers {
            world.until(time);
            world.fail_over();
        }
        world.until(END);

        let used = i128::from(quarters) * 250_000;
        prop_assert_eq!(world.checkpoint.account.total_usage(), used);
        prop_assert_eq!(world.billed(), (used, 0));
        prop_assert!(world.checkpoint.account.outstanding() <= used);
        prop_assert!(world.checkpoint.metering.meters["m"].unmeasured.runs.is_empty());
    }
}
