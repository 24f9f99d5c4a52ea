//! The loads and stores of all lanes, in as few accesses as their addresses allow.

use plimsoll_ir::{Op, Scalar, Stride, Value};

use super::{LaneWriter, Vector};
use crate::llvm::function::type_name;
use crate::text::{commas, put};

/// The most elements from one pass's address to the next, for which whole vectors are loaded.
const WIDEST_STRIDE: i64 = 8;

/// A `bool` fills a byte.
fn in_memory(ty: Scalar) -> Scalar {
    if ty == Scalar::Bool { Scalar::U8 } else { ty }
}

impl LaneWriter<'_, '_> {
    /// The lanes in which an access is made, unless it is in all.
    fn mask(&mut self, access: Value) -> Option<Vector> {
        let condition = self.conditions.get(&access).copied().map(|it| self.vector(it));
        match (self.active.clone(), condition) {
            // An idle lane's condition may be poison, which only a choice leaves behind.
            (Some(active), Some(condition)) => {
                let both = format!(
                    "select {}, {}, {} zeroinitializer",
                    active.typed(),
                    condition.typed(),
                    active.ty()
                );
                Some(self.like(&active, both))
            }
            (active, condition) => active.or(condition),
        }
    }

    /// The elements from one pass's address to the next, where they are a whole number.
    fn spacing(&self, access: Value, ty: Scalar) -> Option<i64> {
        let (stride, bytes) = (self.shape.strides.get(&access)?.bytes, i64::from(ty.bytes()));
        (stride % bytes == 0).then_some(stride / bytes)
    }

    /// The start of an access's record, and the element that it reaches from there.
    fn field(&self, access: Value, address: Value, ty: Scalar) -> Option<(Value, u32)> {
        match (self.shape.strides.get(&access)?, self.op(address)) {
            (Stride { in_record: true, .. }, &Op::Offset { base, bytes }) => {
                Some((base, bytes / ty.bytes()))
            }
            _ => None,
        }
    }

    /// So many elements on from the first lane's address.
    fn pointer(&mut self, address: Value, ty: Scalar, elements: i64) -> String {
        let first = self.scalar(address, 0);
        let bytes = elements * i64::from(ty.bytes());
        self.writer.temporary(format!("getelementptr i8, ptr {first}, i64 {bytes}"))
    }

    fn reversed(&mut self, vector: &Vector) -> Vector {
        self.shuffle(vector, vector, (0..vector.lanes).rev().map(Some))
    }

    /// Loads elements that are next to one another. Those that are masked give zero.
    fn read(&mut self, ty: Scalar, lanes: u32, pointer: &str, mask: Option<&Vector>) -> Vector {
        let (like, align) =
            (Vector { element: type_name(ty), lanes, name: "zeroinitializer".into() }, ty.bytes());
        let instruction = match mask {
            None => format!("load {}, ptr {pointer}, align {align}", like.ty()),
            Some(mask) => {
                let arguments =
                    commas([format!("ptr align {align} {pointer}"), mask.typed(), like.typed()]);
                format!("call {} @llvm.masked.load.{}.p0({arguments})", like.ty(), like.suffix())
            }
        };
        self.like(&like, instruction)
    }

    fn write(&mut self, content: &Vector, align: u32, pointer: &str, mask: Option<&Vector>) {
        let (code, content, suffix) = (&mut self.writer.code, content.typed(), content.suffix());
        match mask.map(Vector::typed) {
            None => put!(*code, "  store {content}, ptr {pointer}, align {align}"),
            Some(mask) => put!(
                *code,
                "  call void @llvm.masked.store.{suffix}.p0({content}, ptr align {align} {pointer}, {mask})"
            ),
        }
    }

    pub(super) fn load(&mut self, load: Value, address: Value) -> Vector {
        let (ty, lanes, mask) = (in_memory(self.ty(load)), self.shape.lanes, self.mask(load));
        self.writer.locate(self.writer.function.values[load].origin);
        let loaded = match (self.spacing(load, ty), mask) {
            (Some(1), mask) => {
                let pointer = self.pointer(address, ty, 0);
                self.read(ty, lanes, &pointer, mask.as_ref())
            }
            (Some(-1), mask) => {
                let pointer = self.pointer(address, ty, 1 - i64::from(lanes));
                let mask = mask.map(|it| self.reversed(&it));
                let backwards = self.read(ty, lanes, &pointer, mask.as_ref());
                self.reversed(&backwards)
            }
            (Some(apart @ 2..=WIDEST_STRIDE), None) => self.load_field(load, address, apart as u32),
            (_, None) => return self.load_each(load),
            (_, Some(mask)) => {
                let like = Vector { element: type_name(ty), lanes, name: "zeroinitializer".into() };
                let pointers = self.vector(address);
                let arguments = format!(
                    "{} align {} {}, {}, {}",
                    pointers.ty(),
                    ty.bytes(),
                    pointers.name,
                    mask.typed(),
                    like.typed()
                );
                let callee = format!("llvm.masked.gather.{}.{}", like.suffix(), pointers.suffix());
                self.like(&like, format!("call {} @{callee}({arguments})", like.ty()))
            }
        };
        match self.ty(load) {
            Scalar::Bool => {
                self.make("i1", lanes, format!("trunc {} to <{lanes} x i1>", loaded.typed()))
            }
            _ => loaded,
        }
    }

    fn load_field(&mut self, load: Value, address: Value, apart: u32) -> Vector {
        let (ty, lanes) = (in_memory(self.ty(load)), self.shape.lanes);
        if let Some((record, field)) = self.field(load, address, ty) {
            let pointer = self.pointer(record, ty, 0);
            let all = self.read(ty, lanes * apart, &pointer, None);
            return self.shuffle(&all, &all, (0..lanes).map(|lane| Some(lane * apart + field)));
        }
        // Nothing past the last lane's element may be read, so the second half ends there.
        let half = lanes / 2 * apart;
        let [low, high] = [0, half - (apart - 1)].map(|start| {
            let pointer = self.pointer(address, ty, start.into());
            self.read(ty, half, &pointer, None)
        });
        let pick = |lane| Some(lane * apart + if lane < lanes / 2 { 0 } else { apart - 1 });
        self.shuffle(&low, &high, (0..lanes).map(pick))
    }

    fn load_each(&mut self, load: Value) -> Vector {
        let mut all = Vector {
            element: type_name(self.ty(load)),
            lanes: self.shape.lanes,
            name: "poison".into(),
        };
        for lane in 0..all.lanes {
            let one = self.scalar(load, lane);
            all = self.like(
                &all,
                format!("insertelement {}, {} {one}, i64 {lane}", all.typed(), all.element),
            );
        }
        all
    }

    pub(super) fn store_all(&mut self, stores: &[Value]) {
        // A lane's scalars can be loaded late, so all that the stores need comes first.
        let mut pending: Vec<Store> = stores.iter().map(|&it| self.prepare(it)).collect();
        while !pending.is_empty() {
            let store = pending.remove(0);
            self.writer.locate(self.writer.function.values[store.value].origin);
            let Store { ty, content, mask, .. } = &store;
            match &store.target {
                Target::InLine(pointer) => self.write(content, ty.bytes(), pointer, mask.as_ref()),
                Target::Field { record, pointer, apart, .. } => {
                    let is_alike = |it: &mut Store| {
                        it.ty.bytes() == ty.bytes()
                            && matches!(it.target, Target::Field { record: own, .. } if own == *record)
                    };
                    let others: Vec<Store> = pending.extract_if(.., is_alike).collect();
                    self.store_record([&store].into_iter().chain(&others), *apart, pointer);
                }
                Target::Each(pointers) => {
                    for (lane, pointer) in pointers.iter().enumerate() {
                        let one = self
                            .writer
                            .temporary(format!("extractelement {}, i64 {lane}", content.typed()));
                        put!(
                            self.writer.code,
                            "  store {} {one}, ptr {pointer}, align {}",
                            content.element,
                            ty.bytes()
                        );
                    }
                }
                Target::Scattered(pointers) => {
                    let mask =
                        mask.as_ref().expect("a store without a mask is made lane by lane").typed();
                    let callee =
                        format!("llvm.masked.scatter.{}.{}", content.suffix(), pointers.suffix());
                    let pointers =
                        format!("{} align {} {}", pointers.ty(), ty.bytes(), pointers.name);
                    put!(
                        self.writer.code,
                        "  call void @{callee}({}, {pointers}, {mask})",
                        content.typed()
                    );
                }
            }
        }
    }

    fn prepare(&mut self, value: Value) -> Store {
        let Op::Store { address, value: stored } = *self.op(value) else {
            unreachable!("it is a store")
        };
        let (ty, lanes) = (in_memory(self.ty(stored)), self.shape.lanes);
        let (mut content, mut mask) = (self.vector(stored), self.mask(value));
        if self.ty(stored) == Scalar::Bool {
            content = self.make("i8", lanes, format!("zext {} to <{lanes} x i8>", content.typed()));
        }
        let target = match (self.spacing(value, ty), self.field(value, address, ty)) {
            (Some(1), _) => Target::InLine(self.pointer(address, ty, 0)),
            (Some(-1), _) => {
                (content, mask) = (self.reversed(&content), mask.map(|it| self.reversed(&it)));
                Target::InLine(self.pointer(address, ty, 1 - i64::from(lanes)))
            }
            _ if mask.is_some() => Target::Scattered(self.vector(address)),
            (Some(apart), Some((record, field))) => Target::Field {
                record,
                field,
                apart: apart as u32,
                pointer: self.pointer(record, ty, 0),
            },
            _ => Target::Each((0..lanes).map(|lane| self.scalar(address, lane)).collect()),
        };
        Store { value, ty, content, mask, target }
    }

    /// Interleaves the fields of each record. Those that no store reaches are masked.
    fn store_record<'s>(
        &mut self,
        stores: impl Iterator<Item = &'s Store>,
        apart: u32,
        pointer: &str,
    ) {
        let (lanes, mut fields, mut bytes) =
            (self.shape.lanes, vec![None; apart.next_power_of_two() as usize], 0);
        for Store { ty, content, target, .. } in stores {
            let Target::Field { field, .. } = *target else { continue };
            bytes = ty.bytes();
            let element = type_name(Scalar::integer(bytes, false));
            let bits = format!("bitcast {} to <{lanes} x {element}>", content.typed());
            fields[field as usize] = Some(self.make(element, lanes, bits));
        }
        let unused = Vector {
            element: type_name(Scalar::integer(bytes, false)),
            lanes,
            name: "poison".into(),
        };
        let pieces: Vec<Vector> =
            fields.iter().map(|it| it.clone().unwrap_or(unused.clone())).collect();
        let (all, is_stored) =
            (self.join(&pieces), |at: u32| fields[(at % apart) as usize].is_some());
        let places = 0..lanes * apart;
        let records = self.shuffle(
            &all,
            &all,
            places.clone().map(|at| Some(at % apart * lanes + at / apart)),
        );
        let name =
            format!("<{}>", commas(places.clone().map(|at| format!("i1 {}", is_stored(at)))));
        let mask = Vector { element: "i1", lanes: records.lanes, name };
        self.write(&records, bytes, pointer, (!{ places }.all(is_stored)).then_some(&mask));
    }
}

struct Store {
    value: Value,
    ty: Scalar,
    content: Vector,
    mask: Option<Vector>,
    target: Target,
}

enum Target {
    InLine(String),
    Field { record: Value, field: u32, apart: u32, pointer: String },
    Each(Vec<String>),
    Scattered(Vector),
}
