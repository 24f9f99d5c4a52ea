//! Chooses the vector loops that go before a scalar one, and the size of their blocks.
//!
//! The first takes large blocks behind the cheapest guards. The second takes one small block at a
//! time behind guards that are exact, or nearly so. It runs short loops, what the first leaves over,
//! and all that follows data which failed a cautious guard of the first.
//!
//! A long dot product has one more between them, for factors of unequal size.

use plimsoll_ir::{Builder, Function, Op};

use super::cost::{VectorUnit, lane_bytes};
use super::plan::{Blocks, Ending, Plan, Strategy};
use super::{Obstacle, Subject};
use crate::loops::flat::Course;

/// A block that is not partial has no fewer passes than this.
const FEWEST_LANES: u64 = 8;
/// Measuring takes two more folds across the lanes. Only a loop that just reduces has such blocks.
const FEWEST_MEASURED_PASSES: u64 = 512;

pub(super) fn choose(builder: &mut Builder, subject: &Subject<'_>) -> Result<Vec<Plan>, Obstacle> {
    let (large, small) = sizes(builder.function(), subject);
    let strategies = [Strategy::Exact, Strategy::Windows, Strategy::Cheap];
    let mut plans = |blocks| strategies.map(|it| Plan::new(builder, subject, blocks, it));
    let cheapest = |plans: [Result<Plan, Obstacle>; 3]| {
        let best = plans.into_iter().reduce(|best, plan| match (&best, &plan) {
            (Ok(best), Ok(other)) if other.cost < 0.95 * best.cost => plan,
            (Err(_), Ok(_)) => plan,
            _ => best,
        });
        best.expect("there are strategies")
    };
    let first = large.map(|blocks| cheapest(plans(blocks))).transpose();
    let second = match plans(small) {
        [Ok(exact), ..] => Ok(exact),
        all => cheapest(all),
    };
    let measured = large.filter(|it| it.longest >= FEWEST_MEASURED_PASSES);
    let measured =
        measured.and_then(|blocks| Plan::new(builder, subject, blocks, Strategy::Measured).ok());
    let passes = subject.the_loop.constant_passes(builder.function());
    Ok(match (first, second) {
        (Ok(Some(first)), Ok(second)) => {
            let is_whole = passes.is_some_and(|it| it.is_multiple_of(first.blocks.lanes));
            let is_needless =
                is_whole && !first.cautious && subject.separation.distances.is_empty();
            let measured = measured.filter(|_| first.cautious);
            [first].into_iter().chain(measured).chain((!is_needless).then_some(second)).collect()
        }
        (Ok(Some(only)), Err(_)) | (_, Ok(only)) => vec![only],
        (_, Err(obstacle)) => return Err(obstacle),
    })
}

fn sizes(function: &Function, subject: &Subject<'_>) -> (Option<Blocks>, Blocks) {
    let Subject { the_loop, flat, accesses, unit, .. } = subject;
    let register = u64::from(unit.bytes());
    let element_sizes = || accesses.iter().map(|it| u64::from(it.bytes));
    let (narrowest, widest) =
        (element_sizes().min().unwrap_or(4), element_sizes().max().unwrap_or(4));
    let data =
        || flat.steps.iter().map(|it| it.value).filter(|&it| flat.course(it) == Course::Unknown);
    let is_arithmetic = |it: &_| matches!(function.op(*it), Op::Binary { .. } | Op::Unary { .. });
    let computed = data().filter(is_arithmetic).map(|it| u64::from(lane_bytes(function, it)));
    let widest = computed.max().unwrap_or(0).max(widest);
    let moves_in_line =
        accesses.iter().all(|it| it.stride().is_some_and(|step| step.abs() == it.bytes.into()));
    let is_scattered = accesses
        .iter()
        .any(|it| !it.is_field() && it.stride().is_none_or(|step| step.abs() > it.bytes.into()));

    // Enough passes to fill a few vectors with the widest elements, and half of one with the narrowest.
    let vectors = match data().filter(is_arithmetic).count() {
        _ if is_scattered => 1,
        _ if !moves_in_line => 2,
        0..=12 => 4,
        _ => 2,
    };
    let passes = the_loop.constant_passes(function);
    let most = subject.separation.longest_block.min(passes.unwrap_or(the_loop.max_passes / 2));
    let floor = |number: u64| 1 << number.max(FEWEST_LANES).ilog2();
    let lanes = floor((vectors * register / widest).max(register / 2 / narrowest).min(most));

    let has_masks = *unit == VectorUnit::Avx512 && moves_in_line;
    let few = match has_masks {
        true => register / widest,
        false => FEWEST_LANES,
    };
    let few = few.min(lanes);
    let ending = match passes {
        Some(passes) if passes.is_multiple_of(few) => Ending::Left,
        _ if has_masks => Ending::Partial,
        _ if subject.is_repeatable => Ending::Overlapping,
        _ => Ending::Left,
    };
    // Long blocks make the sums across lanes rare. Short ones leave more bits for each term.
    let longest =
        match subject.carried.sums.iter().map(|it| function.ty(it.terms[0].amount).bits()).min() {
            _ if !subject.only_reduces => lanes,
            Some(..32) => 64,
            Some(32) => 1024,
            _ => 4096,
        };
    let longest = (longest.min(the_loop.max_passes) / lanes).max(1) * lanes;
    let large = Blocks { lanes, longest, ending: Ending::Left };
    let is_worthwhile = longest > few || the_loop.max_passes > 2 * few;
    (is_worthwhile.then_some(large), Blocks { lanes: few, longest: few, ending })
}
