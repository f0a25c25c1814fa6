//! The requests of one run of each engine, as its source sends them, in every stage and under both
//! `Reject` and `Hold`.

mod batch;
mod cluster;
mod operators;
mod services;

use self::cluster::{Cluster, Outcome};
use crate::{
    api::capacity::WhenRefused,
    engine::{Class, Stage},
};

const STAGES: [Stage; 4] =
    [Stage::NotOverloaded, Stage::InteractiveDelay, Stage::InteractiveRejected, Stage::AllRejected];

/// Each step is given the name of the run.
struct Run {
    class: Class,
    /// What `Hold` does with the start, where `Reject` refuses it.
    under_hold: Outcome,
    /// Sends requests up to the one that is judged, and returns what became of that.
    start: fn(&mut Cluster, &str) -> Outcome,
    /// Sends the rest of the run, and asserts that all of it is admitted at once.
    finish: fn(&mut Cluster, &str),
}

impl Run {
    fn check(&self) {
        for when_refused in [WhenRefused::Reject, WhenRefused::Hold] {
            for stage in STAGES {
                println!("{stage} under {when_refused:?}");
                self.check_in(stage, when_refused);
            }
        }
    }

    fn check_in(&self, stage: Stage, when_refused: WhenRefused) {
        let mut cluster = Cluster::new(when_refused);
        assert_eq!((self.start)(&mut cluster, "begun"), Outcome::Admitted);
        cluster.enter(stage);
        (self.finish)(&mut cluster, "begun");

        let expected = match (self.class, stage) {
            (Class::Interactive, Stage::InteractiveDelay) => Outcome::Delayed,
            (Class::Interactive, Stage::InteractiveRejected) | (_, Stage::AllRejected) => {
                if when_refused == WhenRefused::Hold {
                    self.under_hold
                } else {
                    Outcome::Refused
                }
            }
            _ => Outcome::Admitted,
        };
        assert_eq!((self.start)(&mut cluster, "fresh"), expected);
        if matches!(expected, Outcome::Held | Outcome::Refused) {
            // What the first try left behind has not begun the run.
            assert_eq!((self.start)(&mut cluster, "fresh"), expected);
            cluster.enter(Stage::NotOverloaded);
            assert_eq!((self.start)(&mut cluster, "fresh"), Outcome::Admitted);
        }
        cluster.enter(Stage::AllRejected);
        (self.finish)(&mut cluster, "fresh");
    }
}
