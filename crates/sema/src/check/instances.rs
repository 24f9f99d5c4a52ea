//! Instances of functions, and the order in which they are checked and finished.
//!
//! Bodies are checked first, all of them, and types get their defaults only when nothing more can
//! be learnt. So the order of declarations does not change what is inferred.

use std::mem;
use std::rc::Rc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use plimsoll_syntax::ast::{self, GenericParam, GenericParamKind, PatternKind};
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::body::{Draft, Patience};
use super::items::{AdtId, DefId, ImplId, TraitId};
use super::labels::Annotation;
use super::paths::Env;
use super::ty::{Class, Head, Ty};
use crate::hir::{self, Category, ExprId, FuncId, TypeId};
use crate::{MAX_DEFINITION_DEPTH, codes};

const MOST_GENERIC_INSTANCES: usize = 20_000;
/// The most source text of generic functions, each counted once for each instance.
const MOST_GENERIC_BYTES: usize = 8 << 20;
/// How often one function may occur in a chain of instances that each ask for the next.
const DEEPEST_SELF_INSTANTIATION: usize = 32;

#[derive(Default)]
pub struct Instances<'a> {
    /// In step with the program's functions.
    pub all: PrimaryMap<FuncId, Instance<'a>>,
    /// The one whose body is being worked on.
    pub current: Option<FuncId>,
    by_arguments: FxHashMap<(DefId, Vec<Ty>), FuncId>,
    instantiated: SecondaryMap<DefId, bool>,
    generic_count: usize,
    generic_bytes: usize,
    /// How many calls of `complete` are under way.
    depth: usize,
    has_long_chain: bool,
    /// The impls for each declared type, and under `None` all the others. Absent until their
    /// declarations are checked.
    pub impls_by_type: Option<FxHashMap<Option<AdtId>, Vec<ImplId>>>,
}

impl Instances<'_> {
    /// The limit on generic functions that has been passed, in words.
    fn excess(&self) -> Option<String> {
        if self.generic_count > MOST_GENERIC_INSTANCES {
            return Some(format!("{MOST_GENERIC_INSTANCES} instances"));
        }
        let is_too_long = self.generic_bytes > MOST_GENERIC_BYTES;
        is_too_long.then(|| format!("{} MiB of instances", MOST_GENERIC_BYTES >> 20))
    }
}

#[derive(Clone)]
pub struct Signature {
    pub params: Rc<[Ty]>,
    pub result: Ty,
}

#[derive(Clone)]
pub enum Source {
    Def {
        def: DefId,
        args: Rc<[Ty]>,
    },
    /// The value of a constant, with the type that was written for it.
    Value {
        env: Env,
        value: ast::ExprId,
        written: Option<ast::TypeId>,
    },
}

enum State<'a> {
    Unchecked,
    Busy,
    Open(Box<Draft<'a>>),
    Finished,
}

pub struct Instance<'a> {
    pub source: Source,
    pub signature: Signature,
    /// The call that first asked for this instance of a generic function.
    pub origin: Option<(FuncId, Span)>,
    /// What it runs: functions, constants and predicates.
    pub callees: Vec<(FuncId, Span)>,
    /// Its first use of data or of a native.
    pub effect: Option<Span>,
    pub annotations: FxHashMap<ExprId, Annotation<'a>>,
    /// It has an error or an unknown type, so its tree may be malformed.
    pub broken: bool,
    state: State<'a>,
}

impl<'a> Checker<'a> {
    /// The generic parameters of the impl that holds `def`, if any.
    pub(super) fn outer_generics(&self, def: DefId) -> &'a [GenericParam] {
        self.items.defs[def].owner.map_or(&[], |owner| &self.items.impls[owner].1.generics)
    }

    pub(super) fn generic_count(&self, def: DefId) -> usize {
        self.outer_generics(def).len() + self.items.defs[def].heads[0].generics.len()
    }

    /// An impl's surroundings under the given arguments, and the type that it is for.
    pub(super) fn impl_env(&mut self, id: ImplId, args: &[Ty]) -> (Env, Ty) {
        let (module, syntax) = self.items.impls[id];
        let env = Env::of(module).with(&syntax.generics, args);
        let self_type = self.stored_type(&env, syntax.self_type);
        (env.with_self(self_type), self_type)
    }

    /// The impls that may apply to `ty`, in order.
    pub(super) fn impls_for(&self, ty: Ty) -> Vec<ImplId> {
        let (index, own) = match (&self.instances.impls_by_type, self.types.head(ty)) {
            (Some(index), Head::Adt(id)) => (index, index.get(&Some(id))),
            (Some(index), head) if head.is_scalar_number() || head == Head::Array => (index, None),
            _ => return self.items.impls.keys().collect(),
        };
        let mut impls: Vec<_> =
            own.into_iter().chain(index.get(&None)).flatten().copied().collect();
        impls.sort_unstable();
        impls
    }

    /// The arguments that would make an impl apply to `ty`, if it can.
    pub(super) fn fit_impl(&mut self, id: ImplId, ty: Ty) -> Option<(Vec<Ty>, Ty)> {
        let generics = &self.items.impls[id].1.generics;
        let args: Vec<Ty> = generics.iter().map(|_| self.types.fresh(Class::Any)).collect();
        let known = self.equations.len();
        let (_, self_type) = self.impl_env(id, &args);
        let fits = self.types.could_unify(self_type, ty);
        if !fits {
            self.equations.truncate(known);
        }
        fits.then_some((args, self_type))
    }

    /// `args` are those of the impl, then the function's own.
    pub(super) fn head_env(&mut self, def: DefId, head: &ast::Function, args: &[Ty]) -> Env {
        let (outer, own) = args.split_at(self.outer_generics(def).len());
        let env = match self.items.defs[def].owner {
            Some(owner) => self.impl_env(owner, outer).0,
            None => Env::of(self.items.defs[def].module),
        };
        env.with(&head.generics, own)
    }

    /// The types in one head. A parameter without one is left to inference.
    pub(super) fn head_signature(&mut self, env: &Env, head: &ast::Function) -> Signature {
        let params = head.params.iter().map(|param| {
            let binding = &self.ast[param.pattern].kind;
            let is_self =
                matches!(binding, PatternKind::Binding { name, .. } if name.name == "self");
            match (param.ty, env.generic("Self")) {
                (Some(ty), _) => self.parameter_type(env, ty),
                (None, Some(owner)) if is_self => owner.ty,
                (None, _) => self.types.fresh(Class::Any),
            }
        });
        Signature { params: params.collect(), result: self.boundary_type(env, head.result) }
    }

    /// The signature under arguments that may still be open.
    pub(super) fn signature(&mut self, def: DefId, args: &[Ty]) -> Signature {
        if args.is_empty() {
            let instance = self.plain_instance(def);
            return self.instances.all[instance].signature.clone();
        }
        self.merged_signature(def, args)
    }

    fn merged_signature(&mut self, def: DefId, args: &[Ty]) -> Signature {
        let heads = self.items.defs[def].heads.clone();
        let env = self.head_env(def, heads[0], args);
        let first = self.head_signature(&env, heads[0]);
        for head in &heads[1..] {
            let env = self.head_env(def, head, args);
            let other = self.head_signature(&env, head);
            let spans = head.params.iter().map(|param| param.span);
            let pairs = first.params.iter().zip(other.params.iter()).zip(spans);
            let result_span = head.result.map_or(head.name.span, |ty| self.ast[ty].span);
            for ((&wanted, &found), span) in
                pairs.chain([((&first.result, &other.result), result_span)])
            {
                if !self.types.unify(wanted, found) {
                    let (wanted, found) = (self.describe(wanted), self.describe(found));
                    let message =
                        format!("this head has {found} where an earlier one has {wanted}");
                    let error = Diagnostic::error(codes::HEADS_DISAGREE, span, message);
                    self.report(error.with_related(heads[0].name.span, "the first head"));
                    self.items.defs[def].incomplete = true;
                }
            }
        }
        first
    }

    /// The one instance of a function that is not generic.
    pub(super) fn plain_instance(&mut self, def: DefId) -> FuncId {
        self.instance_of(def, Vec::new(), None)
    }

    /// The instance for the given arguments, which are closed here. `None` past the limits.
    pub(super) fn instance(&mut self, def: DefId, args: &[Ty], site: Span) -> Option<FuncId> {
        if args.is_empty() {
            return Some(self.plain_instance(def));
        }
        let key = (def, args.iter().map(|&arg| self.types.close(arg)).collect::<Vec<_>>());
        self.check_bounds(def, &key.1, site);
        if let Some(&known) = self.instances.by_arguments.get(&key) {
            return Some(known);
        }
        if self.instances.generic_count > MOST_GENERIC_INSTANCES {
            return None;
        }
        self.instances.generic_count += 1;
        let heads = self.items.defs[def].heads.iter();
        self.instances.generic_bytes += heads.map(|head| head.span.range().len()).sum::<usize>();
        let all = &self.instances.all;
        let chain = std::iter::successors(self.instances.current, |&id| Some(all[id].origin?.0));
        let repeats =
            chain.filter(|&id| matches!(all[id].source, Source::Def { def: d, .. } if d == def));
        let name = &self.items.defs[def].heads[0].name.name;
        let error = if repeats.count() >= DEEPEST_SELF_INSTANTIATION {
            let message = format!("`{name}` calls itself, each time with other generic arguments");
            Diagnostic::error(codes::RECURSION, site, message).with_remedy("use a `for` loop")
        } else if let Some(excess) = self.instances.excess() {
            let message = format!("generic functions have over {excess}");
            Diagnostic::error(codes::TOO_MANY_INSTANCES, site, message)
                .with_remedy("pass sizes at run time, with a slice in place of an array")
        } else {
            let origin = self.instances.current.map(|caller| (caller, site));
            return Some(self.instance_of(def, key.1, origin));
        };
        self.instances.generic_count = MOST_GENERIC_INSTANCES + 1;
        self.report(error);
        None
    }

    fn instance_of(&mut self, def: DefId, args: Vec<Ty>, origin: Option<(FuncId, Span)>) -> FuncId {
        let key = (def, args);
        if let Some(&known) = self.instances.by_arguments.get(&key) {
            return known;
        }
        let (args, head) = (&key.1, self.items.defs[def].heads[0]);
        let signature = self.merged_signature(def, args);
        // A constant in the signature can have asked for this same instance.
        if let Some(&known) = self.instances.by_arguments.get(&key) {
            return known;
        }
        let (outer, own) = args.split_at(self.outer_generics(def).len());
        let mut name = match self.items.defs[def].owner {
            Some(owner) => {
                let (_, self_type) = self.impl_env(owner, outer);
                format!("{}::{}", self.type_name(self_type), head.name.name)
            }
            None => self.qualified(self.items.defs[def].module, &head.name.name),
        };
        if !own.is_empty() {
            let own: Vec<String> = own.iter().map(|&arg| self.type_name(arg)).collect();
            name += &format!("<{}>", own.join(", "));
        }
        let category = match head.category {
            ast::Category::Fn => Category::Fn,
            ast::Category::Yield => Category::Yield,
            ast::Category::Loop => Category::Loop,
        };
        let source = Source::Def { def, args: args.as_slice().into() };
        let id = self.new_instance(name, head.name.span, category, source, signature);
        self.instances.all[id].origin = origin;
        self.instances.instantiated[def] = true;
        self.instances.by_arguments.insert(key, id);
        id
    }

    /// A function without parameters that computes `value`.
    pub(super) fn value_instance(
        &mut self,
        name: String,
        span: Span,
        env: Env,
        value: ast::ExprId,
        result: Ty,
        written: Option<ast::TypeId>,
    ) -> FuncId {
        let signature = Signature { params: Rc::new([]), result };
        self.new_instance(
            name,
            span,
            Category::Fn,
            Source::Value { env, value, written },
            signature,
        )
    }

    fn new_instance(
        &mut self,
        name: String,
        span: Span,
        category: Category,
        source: Source,
        signature: Signature,
    ) -> FuncId {
        let (params, body) = Default::default();
        let (result, root) = (TypeId::UNIT, ExprId::new(0));
        self.program.functions.push(hir::Function {
            name,
            span,
            category,
            params,
            result,
            body,
            root,
        });
        self.instances.all.push(Instance {
            source,
            signature,
            origin: None,
            callees: Vec::new(),
            effect: None,
            annotations: FxHashMap::default(),
            broken: false,
            state: State::Unchecked,
        })
    }

    fn check_bounds(&mut self, def: DefId, args: &[Ty], site: Span) {
        let (module, head) = (self.items.defs[def].module, self.items.defs[def].heads[0]);
        for (param, &arg) in self.outer_generics(def).iter().chain(&head.generics).zip(args) {
            let GenericParamKind::Type { bounds } = &param.kind else { continue };
            for bound in bounds {
                let Some(wanted) = self.find_trait(module, bound) else { continue };
                if !self.types.has_unknown(arg) && !self.implements(arg, wanted) {
                    let ty = self.type_name(arg);
                    let message = format!("`{ty}` does not implement `{bound}`");
                    self.report(
                        Diagnostic::error(codes::TRAIT_BOUND, site, message)
                            .with_related(bound.span, format!("required by `{}`", head.name.name))
                            .with_remedy(format!("add `impl {bound} for {ty} {{ … }}`")),
                    );
                    // The body would only repeat the complaint.
                    let key = (def, args.to_vec());
                    let stand_in = self.instance_of(def, vec![Ty::UNKNOWN; args.len()], None);
                    self.instances.by_arguments.insert(key, stand_in);
                }
            }
        }
    }

    fn implements(&mut self, ty: Ty, wanted: TraitId) -> bool {
        self.impls_for(ty).into_iter().any(|id| {
            let ((module, syntax), known) = (self.items.impls[id], self.equations.len());
            let Some(path) = &syntax.trait_path else { return false };
            let fits = self.fit_impl(id, ty).is_some();
            self.equations.truncate(known);
            fits && self.find_trait(module, path) == Some(wanted)
        })
    }

    /// Gives every function that is not generic its instance.
    pub(super) fn declare_functions(&mut self) {
        for def in self.items.defs.keys() {
            if self.generic_count(def) == 0 {
                self.plain_instance(def);
            }
        }
    }

    /// Checks what can be checked of the generic functions that nothing calls.
    pub(super) fn check_unused_generics(&mut self) {
        let unused: Vec<DefId> =
            self.items.defs.keys().filter(|&def| !self.instances.instantiated[def]).collect();
        for def in unused {
            self.instance_of(def, vec![Ty::UNKNOWN; self.generic_count(def)], None);
        }
        self.complete(self.program.functions.keys().collect());
    }

    /// Finishes the given functions and all that they reach. Returns false if that includes one
    /// whose own checking asked for this.
    pub(super) fn complete(&mut self, roots: Vec<FuncId>) -> bool {
        if self.instances.depth > MAX_DEFINITION_DEPTH {
            roots.iter().for_each(|&root| self.instances.all[root].broken = true);
            self.refuse_long_chain("constants", self.program.functions[roots[0]].span);
            return true;
        }
        self.instances.depth += 1;
        let outer = (self.instances.current.take(), mem::take(&mut self.equations));
        let mut group =
            Group { seen: roots.iter().copied().collect(), members: roots, circular: false };
        let (mut started, mut waiting) = (0, Vec::new());
        loop {
            while let Some(&id) = group.members.get(started) {
                started += 1;
                self.advance(id, Patience::Wait, &mut group);
                waiting.push(id);
            }
            waiting.retain(|&id| {
                matches!(&self.instances.all[id].state, State::Open(draft) if draft.is_waiting())
            });
            let progress = Patience::ALL.into_iter().any(|patience| {
                waiting.iter().filter(|&&id| self.advance(id, patience, &mut group)).count() > 0
            });
            if !progress {
                break;
            }
        }
        if group.members.iter().any(|&id| self.instances.all[id].effect.is_some()) {
            self.default_native_results();
        }
        for id in group.members {
            let state = &mut self.instances.all[id].state;
            if matches!(state, State::Open(_))
                && let State::Open(draft) = mem::replace(state, State::Busy)
            {
                self.instances.current = Some(id);
                self.finish_body(id, *draft);
                self.instances.all[id].state = State::Finished;
            }
        }
        (self.instances.current, self.equations) = outer;
        self.instances.depth -= 1;
        !group.circular
    }

    pub(super) fn refuse_long_chain(&mut self, what: &str, span: Span) {
        let message = format!("over {MAX_DEFINITION_DEPTH} {what} are each defined by the next");
        if !mem::replace(&mut self.instances.has_long_chain, true) {
            self.error_with_remedy(codes::SIZE, span, message, "shorten the chain");
        }
    }

    /// Takes one function as far as `patience` allows. Returns whether anything was settled.
    fn advance(&mut self, id: FuncId, patience: Patience, group: &mut Group) -> bool {
        self.instances.current = Some(id);
        let (state, progress) = match mem::replace(&mut self.instances.all[id].state, State::Busy) {
            State::Busy => {
                group.circular = true;
                return false;
            }
            State::Finished => (State::Finished, false),
            State::Unchecked => (State::Open(Box::new(self.check_body(id))), true),
            State::Open(mut draft) => {
                let progress = self.resume_body(id, &mut draft, patience);
                (State::Open(draft), progress)
            }
        };
        self.instances.all[id].state = state;
        let all = &self.instances.all;
        // All that a finished function reaches is finished too.
        let callees = all[id].callees.iter().map(|&(callee, _)| callee);
        let callees = callees.filter(|&callee| !matches!(all[callee].state, State::Finished));
        group.members.extend(callees.filter(|&callee| group.seen.insert(callee)));
        progress
    }
}

/// Functions that are being completed together.
struct Group {
    members: Vec<FuncId>,
    seen: FxHashSet<FuncId>,
    circular: bool,
}
