//! Values as flat records. Structs, tuples, arrays and newtypes come apart; all else is one column.

use plimsoll::Value;
use plimsoll::ir::{Entry, Interface, Parameter, Passing, TypeId, TypeKind};

/// As many as a WAV file can have channels.
const MAX_COLUMNS: usize = u16::MAX as usize;

pub struct Column {
    /// The parameter, then the fields and positions that lead to it.
    pub path: Vec<String>,
    pub ty: TypeId,
    /// From the start of its parameter or result.
    pub offset: usize,
}

impl Column {
    pub fn name(&self) -> String {
        self.path.join(".")
    }
}

pub struct Columns {
    pub each: Vec<Column>,
    /// The types of the values in a record.
    pub roots: Vec<TypeId>,
    /// Where records are the elements of a slice, the most in one call.
    pub block: Option<usize>,
    /// Where the output is what a call leaves in a parameter, its position.
    pub in_place: Option<usize>,
}

fn block_of(parameter: &Parameter) -> Option<usize> {
    if let Passing::Slice { max_length, .. } = parameter.passing {
        Some(max_length as usize)
    } else {
        None
    }
}

/// The name, type and offset of each part of a type that comes apart. A newtype's part has no name.
fn parts(ty: TypeId, interface: &Interface) -> Option<Vec<(Option<String>, TypeId, usize)>> {
    Some(match &interface.types[ty].kind {
        TypeKind::Unit => Vec::new(),
        TypeKind::Newtype { inner, .. } => vec![(None, *inner, 0)],
        TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => {
            members.iter().map(|it| (Some(it.name.clone()), it.ty, it.offset as usize)).collect()
        }
        &TypeKind::Array { element, length } => {
            let stride = interface.types[element].bytes as usize;
            (0..(length as usize).min(MAX_COLUMNS + 1))
                .map(|at| (Some(at.to_string()), element, at * stride))
                .collect()
        }
        _ => return None,
    })
}

impl Columns {
    pub fn of_input(entry: &Entry, interface: &Interface) -> Result<Self, String> {
        let parameters = &entry.signature.parameters;
        let block = parameters.iter().find_map(block_of);
        if block.is_some() && parameters.len() > 1 {
            return Err(format!(
                "a slice can be read from a signal only if it is the one parameter of `{}`",
                entry.name
            ));
        }
        if block == Some(0) {
            return Err(format!("the slice of `{}` can hold nothing", entry.name));
        }
        let roots = parameters.iter().map(|it| (vec![it.name.clone()], it.ty));
        Ok(Self {
            block,
            ..Self::of(roots, interface)
                .map_err(|count| format!("`{}` takes {count}", entry.name))?
        })
    }

    pub fn of_output(entry: &Entry, interface: &Interface) -> Result<Self, String> {
        let signature = &entry.signature;
        let mutable = signature.parameters.iter().position(|it| it.passing.is_mutable());
        let in_place = mutable.filter(|_| signature.result.is_none());
        let parameter = in_place.map(|index| &signature.parameters[index]);
        let root = signature.result.or(parameter.map(|it| it.ty)).map(|ty| {
            let has_names = matches!(interface.types[ty].kind, TypeKind::Struct { .. });
            (if has_names { Vec::new() } else { vec!["output".to_owned()] }, ty)
        });
        let columns = Self::of(root.into_iter(), interface)
            .map_err(|count| format!("`{}` gives {count}", entry.name))?;
        Ok(Self { block: parameter.and_then(block_of), in_place, ..columns })
    }

    fn of(
        roots: impl Iterator<Item = (Vec<String>, TypeId)>,
        interface: &Interface,
    ) -> Result<Self, String> {
        let mut pending: Vec<_> = roots.map(|(path, ty)| Column { path, ty, offset: 0 }).collect();
        let roots = pending.iter().map(|root| root.ty).collect();
        pending.reverse();
        let mut each = Vec::new();
        while let Some(column) = pending.pop() {
            match parts(column.ty, interface) {
                _ if each.len() + pending.len() >= MAX_COLUMNS => {
                    return Err(format!("more than {MAX_COLUMNS} values"));
                }
                Some(parts) => {
                    pending.extend(parts.into_iter().rev().map(|(name, ty, offset)| Column {
                        path: column.path.iter().cloned().chain(name).collect(),
                        ty,
                        offset: column.offset + offset,
                    }))
                }
                None => each.push(column),
            }
        }
        if each.is_empty() {
            Err("no values".to_owned())
        } else {
            Ok(Self { each, roots, block: None, in_place: None })
        }
    }

    /// One value for each root, from one for each column.
    pub fn assemble(&self, cells: Vec<Value>, interface: &Interface) -> Vec<Value> {
        let mut cells = cells.into_iter();
        self.roots.iter().map(|&root| assemble(root, &mut cells, interface)).collect()
    }

    /// One value for each column, from the value of the only root.
    pub fn take_apart<'v>(&self, value: &'v Value, interface: &Interface) -> Vec<&'v Value> {
        let mut cells = Vec::with_capacity(self.each.len());
        take_apart(value, self.roots[0], &mut cells, interface);
        cells
    }
}

fn assemble(ty: TypeId, cells: &mut impl Iterator<Item = Value>, interface: &Interface) -> Value {
    let mut part = |ty| assemble(ty, cells, interface);
    match &interface.types[ty].kind {
        TypeKind::Unit => Value::Unit,
        TypeKind::Newtype { name, inner } => {
            Value::Named { name: name.clone(), members: vec![("0".into(), part(*inner))] }
        }
        TypeKind::Struct { name, members } => {
            let members = members.iter().map(|it| (it.name.clone(), part(it.ty))).collect();
            Value::Named { name: name.clone(), members }
        }
        TypeKind::Tuple { members } => Value::Tuple(members.iter().map(|it| part(it.ty)).collect()),
        &TypeKind::Array { element, length } => {
            Value::Array((0..length).map(|_| part(element)).collect())
        }
        _ => cells.next().expect("each column has a cell"),
    }
}

fn take_apart<'v>(value: &'v Value, ty: TypeId, cells: &mut Vec<&'v Value>, interface: &Interface) {
    let mut part = |value, ty| take_apart(value, ty, cells, interface);
    match (&interface.types[ty].kind, value) {
        (TypeKind::Unit, _) => {}
        (TypeKind::Newtype { inner, .. }, Value::Named { members, .. }) => {
            members.iter().for_each(|it| part(&it.1, *inner))
        }
        (TypeKind::Struct { members, .. }, Value::Named { members: values, .. }) => {
            values.iter().zip(members).for_each(|(it, member)| part(&it.1, member.ty))
        }
        (TypeKind::Tuple { members }, Value::Tuple(values)) => {
            values.iter().zip(members).for_each(|(it, member)| part(it, member.ty))
        }
        (TypeKind::Array { element, .. }, Value::Array(values)) => {
            values.iter().for_each(|it| part(it, *element))
        }
        _ => cells.push(value),
    }
}
