//! Which constants can lead to a function: its address, and those of the data that points to it.
//!
//! This only spares work. A constant that is left out counts as unknown.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Architecture, Image};

/// How many words may come before a pointer in data that has no symbol. Where other things have
/// symbols, such data is a table of a trait's methods.
const WORDS_BEFORE_METHODS: u64 = 3;
const WORDS_BEFORE_POINTER: u64 = 12;
/// How many pointers to data may come between a constant and a function.
const MOST_HOPS: usize = 4;
/// No function starts this low but on reset, and small numbers are common.
const LOWEST_ADDRESS: u64 = 16;

impl Image {
    pub fn may_lead_to_function(&self, value: u64) -> bool {
        value >= LOWEST_ADDRESS
            && (self.leads.get_or_init(|| self.find_leads()).contains(&value)
                || (!self.has_symbols() && self.code_pointed_to(value).is_some()))
    }

    /// The constant data symbols that may lead to a function, but for a Cortex-M's vector table.
    pub fn tables(&self) -> &[Range<u64>] {
        let first = self.contents().next().map(|it| it.0.start);
        let is_vectors = |at: u64| {
            let reset = self.read(at + 4, 4).and_then(|it| self.code_pointed_to(it));
            let is_stack = self.read(at, 4).is_some_and(|top| top > 0 && self.code(top).is_none());
            self.architecture == Architecture::Thumb
                && self.start.is_some()
                && is_stack
                && (reset == self.start || Some(at) == first)
        };
        self.tables.get_or_init(|| {
            let is_table = |it: &Range<u64>| {
                self.constant(it.start, 1).is_some()
                    && self.constant(it.end.saturating_sub(1), 1).is_some()
                    && self.may_lead_to_function(it.start)
                    && !is_vectors(it.start)
            };
            self.object_ranges().filter(is_table).collect()
        })
    }

    /// Whether a linker's mark may begin a list here, which it has gathered from many symbols.
    pub fn may_begin_list(&self, address: u64) -> bool {
        let is_end = |name: &str| {
            let name = name.trim_matches('_');
            name.ends_with("_end") || name.starts_with("stop_") || name == "etext"
        };
        self.marks.iter().any(|(name, &mark)| mark == address && !is_end(name))
    }

    fn find_leads(&self) -> FxHashSet<u64> {
        let bytes = if matches!(self.architecture, Architecture::Thumb | Architecture::Riscv32) {
            4
        } else {
            8
        };
        let thumb_bit = u64::from(self.architecture == Architecture::Thumb);
        let functions = self.functions.keys().map(|address| address | thumb_bit);
        let outside = self.outside.keys().flat_map(|&address| [address, address | thumb_bit]);
        let mut leads: FxHashSet<u64> = functions.chain(outside).collect();
        let places = self
            .contents()
            .flat_map(|it| (it.0.start.next_multiple_of(bytes)..it.0.end).step_by(bytes as usize));
        let data = places.filter(|&at| self.function_around(at).is_none());
        let mut words: Vec<(u64, u64)> =
            data.filter_map(|at| Some((at, self.read(at, bytes as usize)?))).collect();
        words.retain(|&(_, value)| value >= LOWEST_ADDRESS);
        let reach =
            bytes * if self.has_symbols() { WORDS_BEFORE_METHODS } else { WORDS_BEFORE_POINTER };
        for _ in 0..=MOST_HOPS {
            let mut covered = 0;
            words.retain(|&(at, value)| {
                let is_lead = leads.contains(&value)
                    || (!self.has_symbols() && self.code_pointed_to(value).is_some());
                if is_lead {
                    let near = self.object_around(at).unwrap_or(at.saturating_sub(reach)..at + 1);
                    leads.extend(
                        (near.start.max(covered).next_multiple_of(bytes)..near.end)
                            .step_by(bytes as usize),
                    );
                    covered = near.end;
                }
                !is_lead
            });
        }
        leads
    }
}
