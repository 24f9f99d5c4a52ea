//! Adds up each stack of a firmware: its thread of control, and the handlers that nest on it.

use std::collections::BTreeMap;

use super::{Firmware, Handler, room, vectors};
use crate::graph::Index;
use crate::image::{Architecture, Image};
use crate::{Facts, Figure, Obstacle, Room, Share, SystemStack};

/// What a Cortex-M pushes on an exception, with the word that aligns it.
const EXCEPTION_FRAME: u64 = 36;
const FLOATING_POINT_EXCEPTION_FRAME: u64 = 108;
/// What is left for a context switch to save: `r4` to `r11` and the exception's return value, and
/// then `s16` to `s31`.
const CONTEXT: u64 = 36;
const FLOATING_POINT_CONTEXT: u64 = 100;

fn share(name: &str, bytes: Figure, frame_bytes: u64, times: u64) -> Share {
    Share { name: name.into(), bytes, frame_bytes, times }
}

fn stack(
    name: &str,
    shares: Vec<Share>,
    room: Option<Room>,
    mut obstacles: Vec<Obstacle>,
) -> SystemStack {
    let (mut total, mut through) = (0u128, Vec::new());
    for Share { bytes, frame_bytes, times, .. } in &shares {
        match bytes {
            Figure::Unbounded(more) => obstacles.extend(more.iter().cloned()),
            Figure::Open { through: more, .. } => through.extend(more.iter().cloned()),
            Figure::Bound(_) => {}
        }
        let once = u128::from(bytes.own().unwrap_or(0)) + u128::from(*frame_bytes);
        total = total.saturating_add(once.saturating_mul((*times).into()));
    }
    obstacles.sort();
    obstacles.dedup();
    through.sort();
    through.dedup();
    let bytes = if obstacles.is_empty() {
        Figure::new(total, through)
    } else {
        Figure::Unbounded(obstacles)
    };
    SystemStack { name: name.into(), bytes, room, shares }
}

impl Firmware {
    /// `figure` gives a node's bound. `on_main` is the reset code's while it is on the main stack.
    pub fn stacks(
        &self,
        (image, facts): (&Image, &Facts),
        on_main: Figure,
        [obstacles, unnamed_tasks]: [Vec<Obstacle>; 2],
        figure: impl Fn(Index) -> Figure,
    ) -> Vec<SystemStack> {
        let is_thumb = image.architecture == Architecture::Thumb;
        let (frame, context) = match (is_thumb, self.uses_floating_point) {
            (false, _) => (0, 0),
            (true, false) => (EXCEPTION_FRAME, CONTEXT),
            (true, true) => (FLOATING_POINT_EXCEPTION_FRAME, FLOATING_POINT_CONTEXT),
        };
        let nested = self.nested(image, frame, &figure);
        let stated =
            |bytes: Option<u64>| bytes.map(|bytes| Room { bytes, source: "the facts".into() });
        let exception = || share("exception frame", Figure::Bound(0), frame, 1);
        let reset = image.name(self.reset.address);

        let room =
            stated(facts.stacks.main_bytes).or_else(|| room::main_stack(image, self.stack_top));
        let shares = [share(&reset, on_main, 0, 1)].into_iter().chain(nested.clone()).collect();
        let mut stacks = vec![stack("main", shares, room, obstacles.clone())];
        if self.uses_process_stack {
            let shares = vec![share(&reset, figure(self.reset.node), 0, 1), exception()];
            stacks.push(stack("process", shares, stated(facts.stacks.process_bytes), Vec::new()));
        }
        if !unnamed_tasks.is_empty() {
            stacks.push(stack("tasks", Vec::new(), None, unnamed_tasks));
        }
        // Handlers run on a task's stack unless a Cortex-M gives the task its process stack.
        let is_apart = is_thumb && !self.tasks.is_empty() && vectors::sets_process_stack(image);
        for (start, task) in &self.tasks {
            let name = image.name(start.address);
            let saved = task.context_bytes.unwrap_or(context.max(self.context_bytes));
            let mut shares = vec![share(&name, figure(start.node), 0, 1)];
            shares.extend(if is_apart { vec![exception()] } else { nested.clone() });
            shares.extend((saved > 0).then(|| share("context switch", Figure::Bound(saved), 0, 1)));
            let obstacles = if is_apart { Vec::new() } else { obstacles.clone() };
            stacks.push(stack(&name, shares, stated(task.stack_bytes), obstacles));
        }
        stacks
    }

    /// The handlers that can be under way at once and that take the most.
    fn nested(&self, image: &Image, frame: u64, figure: impl Fn(Index) -> Figure) -> Vec<Share> {
        let mut levels: BTreeMap<i64, Vec<Share>> = BTreeMap::new();
        let mut shares = Vec::new();
        for handler @ Handler { start, fixed_vectors, facts, .. } in &self.handlers {
            let runs = |times| share(&image.name(start.address), figure(start.node), frame, times);
            match (facts.most_active, facts.priority) {
                (Some(times @ (0 | 2..)), _) | (Some(times), None) => shares.push(runs(times)),
                (None, None) => shares.push(runs(handler.runs())),
                (most, Some(priority)) => {
                    shares.extend(most.is_none().then(|| runs(*fixed_vectors)));
                    levels.entry(priority).or_default().push(runs(1));
                }
            }
        }
        for level in levels.into_values() {
            // One with no bound may be the largest.
            let (bounded, others): (Vec<_>, Vec<_>) =
                level.into_iter().partition(|it| it.bytes.bound().is_some());
            shares.extend(
                bounded.into_iter().max_by_key(|it| it.bytes.bound()).into_iter().chain(others),
            );
        }
        shares.retain(|share| share.times > 0);
        shares
    }
}
