//! Writes the table of a program's data fields, which [`plimsoll_runtime::state`] reads.

use std::collections::BTreeSet;

use plimsoll_ir::{Addend, Numbers, Places, Program, Relation, Rule, Visibility};
use plimsoll_runtime::state::{Role, RuleKind};

use crate::checksums::{checksum, type_checksums};

/// The table holds for native code too, as both back ends have one layout.
pub fn field_table(program: &Program) -> Vec<u8> {
    let (interface, mut table) = (&program.module.interface, Table::default());
    let types = type_checksums(interface);
    let named = interface.fields.iter().map(|(id, it)| (format!("{}.{}", it.block, it.name), id));
    for (name, id) in named.collect::<BTreeSet<_>>() {
        let field = &interface.fields[id];
        let invariant = program.invariants[id].as_ref();
        let role = match field.visibility {
            Visibility::Hidden if field.name == "resume" => Role::Resume,
            Visibility::Hidden => continue,
            Visibility::Shared => Role::Shared,
            Visibility::Private if interface.replaceable => Role::Checked,
            Visibility::Private => invariant.map_or(Role::Sealed, |_| Role::Proved),
        };
        table.run(|table| table.0.extend(name.bytes()));
        table.words([program.layout.fields[id], field.bytes, role as u32]);
        let predicates = program.module.predicates[id].as_deref().map_or(0, checksum);
        table.bits([field.ty.map_or(0, |ty| types[ty]), predicates]);
        table.run(|table| invariant.iter().for_each(|it| table.rules(&it.rules)));
        let relations = invariant.iter().flat_map(|it| &it.relations);
        table.run(|table| relations.for_each(|it| table.relation(program, it)));
    }
    table.0
}

#[derive(Default)]
struct Table(Vec<u8>);

impl Table {
    fn words<const N: usize>(&mut self, words: [u32; N]) {
        self.0.extend(words.into_iter().flat_map(u32::to_le_bytes));
    }

    fn bits<const N: usize>(&mut self, values: [u64; N]) {
        self.0.extend(values.into_iter().flat_map(u64::to_le_bytes));
    }

    /// Appends what `write` does, after its length.
    fn run(&mut self, write: impl FnOnce(&mut Self)) {
        let mut run = Self::default();
        write(&mut run);
        self.words([run.0.len() as u32]);
        self.0.append(&mut run.0);
    }

    fn rules(&mut self, rules: &[Rule]) {
        for rule in rules {
            let (kind, offset) = match *rule {
                Rule::Number { offset, .. } => (RuleKind::Number, offset),
                Rule::Array { offset, .. } => (RuleKind::Array, offset),
                Rule::Enum { offset, .. } => (RuleKind::Enum, offset),
            };
            self.words([kind as u32, offset]);
            self.run(|table| table.demand(rule));
        }
    }

    fn demand(&mut self, rule: &Rule) {
        match rule {
            Rule::Number { ty, allowed, .. } => {
                self.words([*ty as u32]);
                for &(Places { first, last, stride, bytes }, numbers) in allowed {
                    self.words([first, last, stride, bytes]);
                    let Numbers { least, greatest, stride, zeros, ones } = numbers;
                    self.bits([least, greatest, stride, zeros, ones]);
                }
            }
            Rule::Array { length, stride, each, .. } => {
                self.words([*length, *stride]);
                self.rules(each);
            }
            Rule::Enum { tag, variants, .. } => {
                self.words([*tag as u32]);
                for (discriminant, members) in variants {
                    self.bits([*discriminant as u64]);
                    self.run(|table| table.rules(members));
                }
            }
        }
    }

    fn relation(&mut self, program: &Program, relation: &Relation) {
        self.run(|table| {
            for (constant, addends) in &relation.cases {
                table.0.extend(constant.to_le_bytes());
                table.words([addends.len() as u32]);
                for &Addend { field, offset, ty, count, stride, factor } in addends {
                    table.words([program.layout.fields[field] + offset, ty as u32, count, stride]);
                    table.0.extend(factor.to_le_bytes());
                }
            }
        });
    }
}
