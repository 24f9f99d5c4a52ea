//! Adds frames up along the call graph.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::image::Image;
use crate::program::{Callee, Signature};
use crate::walk::Function;
use crate::{Frame, Request};

/// The stack use of a function with all that it calls.
pub struct Use {
    /// Outside functions count only if their cost is given.
    pub bytes: u128,
    /// The most in use just before a call to each outside function.
    pub outside: BTreeMap<u64, u128>,
    address: u64,
    /// The next function on the deepest path.
    deepest: Option<Rc<Use>>,
}

pub struct Stacks<'a> {
    image: &'a Image,
    request: &'a Request,
    known: BTreeMap<Signature, Rc<Use>>,
}

impl<'a> Stacks<'a> {
    pub fn new(image: &'a Image, request: &'a Request) -> Self {
        Stacks { image, request, known: BTreeMap::new() }
    }

    pub fn of(&mut self, signature: Signature, function: &Function) -> Rc<Use> {
        if let Some(known) = self.known.get(&signature) {
            return known.clone();
        }
        let mut total = Use {
            bytes: function.frame_bytes.into(),
            outside: BTreeMap::new(),
            address: signature.address,
            deepest: None,
        };
        for call in function.visits.iter().flatten().filter_map(|visit| visit.call.as_ref()) {
            for callee in &call.callees {
                let (callee, depth) = (self.of_callee(callee), u128::from(call.depth));
                for (&address, &below) in &callee.outside {
                    let most = total.outside.entry(address).or_default();
                    *most = (depth + below).max(*most);
                }
                if callee.bytes > 0 && depth + callee.bytes > total.bytes {
                    (total.bytes, total.deepest) = (depth + callee.bytes, Some(callee));
                }
            }
        }
        self.known.entry(signature).or_insert(Rc::new(total)).clone()
    }

    fn of_callee(&mut self, callee: &Callee) -> Rc<Use> {
        match *callee {
            Callee::Inside(signature, ref function) => self.of(signature, function),
            Callee::Outside(address) => {
                let bytes =
                    self.request.cost_of(&self.image.name(address)).stack_bytes.unwrap_or(0).into();
                Rc::new(Use { bytes, outside: [(address, 0)].into(), address, deepest: None })
            }
        }
    }

    pub fn deepest_path(&self, total: &Use) -> Vec<Frame> {
        let path = std::iter::successors(Some(total), |frame| frame.deepest.as_deref());
        let frames = path.map(|frame| Frame {
            function: self.image.name(frame.address),
            bytes: (frame.bytes - frame.deepest.as_ref().map_or(0, |next| next.bytes)) as u64,
        });
        frames.collect()
    }
}
