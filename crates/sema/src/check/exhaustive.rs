//! Finds a value that no row of patterns matches.
//!
//! The method is Maranget's: split the rows by the constructor in their first column, and recurse.
//! Every constructor is a number here (a variant's position, an integer, a `bool`), so ranges and
//! variants are split alike. The problem is hard in general, so the work is counted.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::hir::{Arm, Body, Literal, PatId, PatKind, Type, TypeId, Types};

const MOST_STEPS: usize = 20_000_000;

pub enum Coverage {
    Complete,
    /// One value for each column, written as a pattern.
    Missing(Vec<String>),
    TooComplex,
}

/// A row's patterns, last column first. `None` matches anything.
type Row = Vec<Option<PatId>>;

struct OutOfSteps;

struct Search<'a> {
    types: &'a Types,
    body: &'a Body,
    steps: usize,
}

pub fn coverage(types: &Types, body: &Body, rows: &[&[PatId]], columns: &[TypeId]) -> Coverage {
    let mut search = Search { types, body, steps: 0 };
    let rows = rows.iter().map(|row| row.iter().rev().map(|&pat| search.cell(pat)).collect());
    match search.missing(rows.collect(), columns.iter().rev().copied().collect()) {
        Ok(None) => Coverage::Complete,
        Ok(Some(values)) => Coverage::Missing(values.into_iter().rev().collect()),
        Err(OutOfSteps) => Coverage::TooComplex,
    }
}

impl Search<'_> {
    fn cell(&self, pat: PatId) -> Option<PatId> {
        Some(pat)
            .filter(|_| !matches!(self.body.pats[pat].kind, PatKind::Wildcard | PatKind::Bind(_)))
    }

    fn spend(&mut self, steps: usize) -> Result<(), OutOfSteps> {
        self.steps += steps;
        if self.steps > MOST_STEPS { Err(OutOfSteps) } else { Ok(()) }
    }

    /// The columns and the answer are in the order of a row.
    fn missing(
        &mut self,
        mut rows: Vec<Row>,
        mut columns: Vec<TypeId>,
    ) -> Result<Option<Vec<String>>, OutOfSteps> {
        self.spend((rows.len() + 1) * (columns.len() + 1))?;
        if rows.iter().any(|row| row.iter().all(Option::is_none)) {
            return Ok(None);
        }
        let (Some(ty), false) = (columns.last().copied(), rows.is_empty()) else {
            return Ok(Some(vec!["_".to_owned(); columns.len()]));
        };
        columns.pop();
        let (mut general, mut specific) = (Vec::new(), Vec::new());
        while let Some(mut row) = rows.pop() {
            let Some(pat) = row.pop().flatten() else {
                general.push(row);
                continue;
            };
            if let PatKind::Or(alternatives) = &self.body.pats[pat].kind {
                self.spend(alternatives.len() * row.len())?;
                rows.extend(alternatives.iter().map(|&pat| [&row[..], &[self.cell(pat)]].concat()));
            } else if let Some(range) = self.constructors(pat) {
                specific.push((range, pat, row));
            }
        }
        let Some(domain) = self.domain(ty).filter(|_| !specific.is_empty()) else {
            return Ok(self
                .missing(general, columns)?
                .map(|rest| [rest, vec!["_".to_owned()]].concat()));
        };

        // Between two neighbouring cuts, all constructors are matched by the same rows.
        let ranges = specific.iter().map(|entry| &entry.0).chain([&domain]);
        let mut cuts: Vec<i128> =
            ranges.flat_map(|range| [*range.start(), range.end() + 1]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut pieces = vec![Vec::new(); cuts.len() - 1];
        for (index, (range, ..)) in specific.iter().enumerate() {
            let [from, to] =
                [*range.start(), range.end() + 1].map(|end| cuts.partition_point(|&cut| cut < end));
            self.spend(to - from)?;
            pieces[from..to].iter_mut().for_each(|piece| piece.push(index));
        }
        // Where no row names a constructor only the general rows help, so that case decides.
        let gaps = (0..pieces.len()).filter(|&piece| pieces[piece].is_empty());
        let gap = gaps.min_by_key(|&piece| cuts[piece + 1] <= 0);
        for piece in gap.map_or(0..pieces.len(), |gap| gap..gap + 1) {
            let constructor = 0.clamp(cuts[piece], cuts[piece + 1] - 1);
            let fields = self.fields(ty, constructor);
            let named =
                pieces[piece].iter().map(|&index| (Some(specific[index].1), &specific[index].2));
            let rows = named.chain(general.iter().map(|row| (None, row)));
            let rows = rows.map(|(pat, row)| self.open(pat, row, fields.len())).collect();
            let inner = columns.iter().chain(fields.iter().rev()).copied().collect();
            if let Some(mut values) = self.missing(rows, inner)? {
                let parts: Vec<String> = values.drain(columns.len()..).rev().collect();
                values.push(self.spell(ty, constructor, &parts));
                return Ok(Some(values));
            }
        }
        Ok(None)
    }

    /// `None` for a type with more values than patterns can list.
    fn domain(&self, ty: TypeId) -> Option<RangeInclusive<i128>> {
        match &self.types[ty] {
            Type::Bool => Some(0..=1),
            Type::Int(int) => Some(int.range()),
            Type::Enum { variants, .. } => Some(0..=variants.len() as i128 - 1),
            Type::Tuple(_) | Type::Struct { .. } | Type::Newtype { .. } => Some(0..=0),
            _ => None,
        }
    }

    fn constructors(&self, pat: PatId) -> Option<RangeInclusive<i128>> {
        let only = match self.body.pats[pat].kind {
            PatKind::Range { low, high } => return Some(low..=high),
            PatKind::Literal(Literal::Int(value)) => value,
            PatKind::Literal(Literal::Bool(value)) => value.into(),
            PatKind::Variant { index, .. } => index.into(),
            PatKind::Aggregate(_) | PatKind::Unwrap(_) => 0,
            _ => return None,
        };
        Some(only..=only)
    }

    fn fields(&self, ty: TypeId, constructor: i128) -> Vec<TypeId> {
        match &self.types[ty] {
            Type::Tuple(parts) => parts.clone(),
            Type::Struct { fields, .. } => fields.iter().map(|field| field.ty).collect(),
            Type::Enum { variants, .. } => variants[constructor as usize].fields.clone(),
            Type::Newtype { inner, .. } => vec![*inner],
            _ => Vec::new(),
        }
    }

    /// The rest of a row, with the fields of its first pattern as new first columns.
    fn open(&self, pat: Option<PatId>, rest: &Row, fields: usize) -> Row {
        let mut row = rest.clone();
        row.resize(rest.len() + fields, None);
        let last = row.len().saturating_sub(1);
        match pat.map(|pat| &self.body.pats[pat].kind) {
            Some(PatKind::Aggregate(fields) | PatKind::Variant { fields, .. }) => {
                fields.iter().for_each(|&(index, pat)| row[last - index as usize] = self.cell(pat));
            }
            Some(&PatKind::Unwrap(inner)) => row[last] = self.cell(inner),
            _ => {}
        }
        row
    }

    fn spell(&self, ty: TypeId, constructor: i128, parts: &[String]) -> String {
        let braces = |names: Vec<&String>| {
            let fields = names.iter().zip(parts).map(|(name, part)| format!("{name}: {part}"));
            format!(" {{ {} }}", fields.collect::<Vec<_>>().join(", "))
        };
        let parentheses =
            if parts.is_empty() { String::new() } else { format!("({})", parts.join(", ")) };
        match &self.types[ty] {
            Type::Bool => (constructor == 1).to_string(),
            Type::Tuple(_) => parentheses,
            Type::Newtype { name, .. } => format!("{name}{parentheses}"),
            Type::Struct { name, fields } => {
                format!("{name}{}", braces(fields.iter().map(|f| &f.name).collect()))
            }
            Type::Enum { name, variants } => {
                let variant = &variants[constructor as usize];
                let names: Vec<&String> = variant.field_names.iter().collect();
                format!(
                    "{name}::{}{}",
                    variant.name,
                    if names.is_empty() { parentheses } else { braces(names) }
                )
            }
            _ => constructor.to_string(),
        }
    }
}

/// Pairs of arms where the earlier has no guard and the later has the very same patterns.
pub fn repeated(body: &Body, arms: &[Arm]) -> Vec<(usize, usize)> {
    let (mut unguarded, mut pairs) = (FxHashMap::default(), Vec::new());
    for (index, arm) in arms.iter().enumerate() {
        let shapes: Vec<String> = arm.pats.iter().map(|&pat| shape(body, pat)).collect();
        match unguarded.get(&shapes) {
            Some(&earlier) => pairs.push((earlier, index)),
            None if arm.guard.is_none() => _ = unguarded.insert(shapes, index),
            None => {}
        }
    }
    pairs
}

/// A pattern without the names that it binds.
fn shape(body: &Body, pat: PatId) -> String {
    let parts = |fields: &[(u32, PatId)]| -> String {
        fields.iter().map(|&(index, pat)| format!("{index}:{},", shape(body, pat))).collect()
    };
    match &body.pats[pat].kind {
        PatKind::Wildcard | PatKind::Bind(_) => "_".to_owned(),
        PatKind::Aggregate(fields) => format!("({})", parts(fields)),
        PatKind::Variant { index, fields } => format!("{index}({})", parts(fields)),
        PatKind::Unwrap(inner) => shape(body, *inner),
        PatKind::Or(alternatives) => {
            alternatives.iter().map(|&pat| shape(body, pat) + "|").collect()
        }
        value => format!("{value:?}"),
    }
}
