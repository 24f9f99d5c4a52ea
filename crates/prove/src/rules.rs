//! Writes the invariants of private data as rules on each number of a field, for a hot swap to test.
//!
//! A number may be anything that a load of it could give. Where that cannot be said for each
//! element of an array, the rule allows less, so a value that meets the rules breaks no proof.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{
    self as ir, FieldId, Interface, Invariant, Member, Numbers, Places, Rule, Scalar, TypeId,
    TypeKind,
};
use plimsoll_runtime::state::DEEPEST_RULE;

use crate::data::Invariants;
use crate::domain::{Lane, Lanes, Pattern, Range, Tables, floats};
use crate::plan::Plan;
use crate::relations::Relation;
use crate::state::{Linear, Place, Tally};

/// A type with more parts than this, each array's elements counted once, gets no rules.
const MOST_PARTS: u32 = 1 << 14;

/// The rules that keep all of `relied_on`, for each field that has a type small enough.
pub fn export(
    plan: &Plan<'_>,
    relied_on: &[&Invariants],
) -> SecondaryMap<FieldId, Option<Invariant>> {
    let (interface, mut tables) = (&plan.module.interface, Tables::new(&plan.module.constants));
    let mut exported = SecondaryMap::new();
    for (id, field) in interface.fields.iter().filter(|(_, field)| !interface.host_writes(field)) {
        let lanes: Vec<_> = relied_on.iter().map(|it| &it.fields[id]).collect();
        let mut writer = Writer {
            interface,
            lanes,
            tables: &mut tables,
            parts_left: MOST_PARTS,
            has_floats: plan.truncates_floats,
        };
        let rules = field.ty.and_then(|ty| writer.rules(ty, 0, Range::constant(0), 0));
        let relations = relied_on.iter().flat_map(|Invariants { relations, .. }| {
            let all =
                relations.all.iter().filter(|it| it.places().any(|it| it.object.0 == id.as_u32()));
            all.map(|relation| export_relation(relation, &relations.tallies))
        });
        let relations = relations.collect();
        exported[id] = rules.map(|rules| Invariant { rules, relations });
    }
    exported
}

fn export_relation(relation: &Relation, tallies: &[Tally]) -> ir::Relation {
    let addend = |&(place, factor): &(Place, i128)| {
        let single = (Range::constant(place.offset), place.ty);
        let (starts, ty) = place.tally(tallies).map_or(single, |it| (it.starts, it.ty));
        let (count, stride) = (starts.count() as u32, starts.stride() as u32);
        let field = FieldId::from_u32(place.object.0);
        ir::Addend { field, offset: starts.lo as u32, ty, count, stride, factor }
    };
    let other_modes = relation.mode.into_iter().flat_map(|(place, mode)| {
        let distance = Linear { parts: [(place, 1)][..].into(), offset: -mode };
        [distance.shifted(-1), distance.negated().shifted(-1)]
    });
    let mut cases: Vec<Linear> = other_modes.chain(relation.cases.clone()).collect();
    cases.dedup();
    let case = |sum: Linear| (sum.offset, sum.parts.iter().map(addend).collect());
    ir::Relation { cases: cases.into_iter().map(case).collect() }
}

struct Writer<'a, 'm> {
    interface: &'a Interface,
    lanes: Vec<&'a Lanes>,
    tables: &'a mut Tables<'m>,
    parts_left: u32,
    /// Whether any proof may rest on the range of a float.
    has_floats: bool,
}

impl Writer<'_, '_> {
    /// For a value at `offset` from each of `bases`, which are where its array's elements start.
    fn rules(&mut self, ty: TypeId, offset: u32, bases: Range, depth: u32) -> Option<Vec<Rule>> {
        self.parts_left = self.parts_left.checked_sub(1).filter(|_| depth < DEEPEST_RULE)?;
        let (interface, starts) = (self.interface, bases.shifted(offset.into()));
        let elements = |length: u32, stride: u32| {
            starts.plus(Range::strided(
                0,
                (i128::from(length) - 1) * i128::from(stride),
                stride.into(),
            ))
        };
        let array = |length, stride, each: Vec<Rule>| {
            Vec::from_iter((!each.is_empty()).then_some(Rule::Array {
                offset,
                length,
                stride,
                each,
            }))
        };
        Some(match interface.types[ty].kind {
            _ if interface.types[ty].bytes == 0 => Vec::new(),
            TypeKind::Unit | TypeKind::Text => return None,
            TypeKind::Scalar(scalar) | TypeKind::Fixed { scalar, .. } => {
                self.number(scalar, offset, starts)
            }
            TypeKind::Opaque { .. } => self.number(Scalar::U64, offset, starts),
            TypeKind::Multiword { limb, limbs, .. } => {
                array(limbs, limb.bytes(), self.number(limb, 0, elements(limbs, limb.bytes())))
            }
            TypeKind::Newtype { inner, .. } => self.rules(inner, offset, bases, depth)?,
            TypeKind::Array { element, length } => {
                let stride = interface.types[element].bytes;
                array(length, stride, self.rules(element, 0, elements(length, stride), depth + 1)?)
            }
            TypeKind::Tuple { ref members } | TypeKind::Struct { ref members, .. } => {
                self.members(members, offset, bases, depth)?
            }
            TypeKind::Enum { tag, ref variants, .. } => {
                let variants = variants.iter().map(|variant| {
                    Some((
                        variant.discriminant,
                        self.members(&variant.members, 0, starts, depth + 1)?,
                    ))
                });
                let variants = variants.collect::<Option<_>>()?;
                [self.number(tag, offset, starts), vec![Rule::Enum { offset, tag, variants }]]
                    .concat()
            }
        })
    }

    fn members(
        &mut self,
        members: &[Member],
        offset: u32,
        bases: Range,
        depth: u32,
    ) -> Option<Vec<Rule>> {
        let rules = members.iter().map(|it| self.rules(it.ty, offset + it.offset, bases, depth));
        Some(rules.collect::<Option<Vec<_>>>()?.concat())
    }

    /// One rule for each invariant that limits the number.
    fn number(&mut self, ty: Scalar, offset: u32, starts: Range) -> Vec<Rule> {
        let mut rules = Vec::new();
        for lanes in self.lanes.iter().filter(|_| self.has_floats || !ty.is_float()) {
            let met = lanes.iter().filter(|lane| lane.overlaps(starts, ty.bytes()));
            let (mut allowed, mut is_free) = (Vec::new(), false);
            for lane in met {
                let range = lane.read(starts, ty, self.tables);
                let is_table = matches!(lane.pattern, Pattern::Table(..));
                // What a table gives each element may be less than what it gives them all.
                if is_table && starts.count() > 1 && range.count() > 1 {
                    continue;
                }
                let everywhere = lane.bytes == u32::MAX || starts.is_within(lane.starts);
                is_free |= everywhere && ty != Scalar::Bool && Range::of(ty).is_within(range);
                let ranges = match range.meet(Range::of(ty)) {
                    Some(ranks) if ty.is_float() => floats::bit_patterns(ty, ranks),
                    range => Vec::from_iter(range),
                };
                allowed.extend(ranges.into_iter().map(|range| (places(lane), numbers(range))));
            }
            let rule = Rule::Number { offset, ty, allowed };
            if !is_free && !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }
}

fn places(lane: &Lane) -> Places {
    let starts = lane.starts.meet(Range::of(Scalar::U32));
    let Some(starts) = starts else { return Places { first: 0, last: 0, stride: 1, bytes: 0 } };
    let stride = starts.stride().clamp(1, u32::MAX.into()) as u32;
    Places { first: starts.lo as u32, last: starts.hi as u32, stride, bytes: lane.bytes }
}

fn numbers(range: Range) -> Numbers {
    let (zeros, ones) = range.bits();
    let (least, greatest, stride) = (range.lo as u64, range.hi as u64, range.stride().max(1));
    Numbers { least, greatest, stride, zeros, ones }
}
