//! Keleusma's VM, which works on a script's shared data.

use anyhow::{Result, anyhow, ensure};
use keleusma::vm::{Vm, VmState};

pub fn arena() -> keleusma::Arena {
    keleusma::Arena::with_capacity(1 << 20)
}

/// A program on Keleusma's VM, with its shared data.
pub struct Script<'a> {
    vm: Vm<'a, 'a>,
    pub shared: Vec<u8>,
}

fn failed(error: impl std::fmt::Debug) -> anyhow::Error {
    anyhow!("Keleusma: {error:?}")
}

impl<'a> Script<'a> {
    pub fn new(text: &str, arena: &'a keleusma::Arena) -> Result<Self> {
        let tokens = keleusma::lexer::tokenize(text).map_err(failed)?;
        let tree = keleusma::parser::parse(&tokens).map_err(failed)?;
        let vm =
            Vm::new(keleusma::compiler::compile(&tree).map_err(failed)?, arena).map_err(failed)?;
        Ok(Self { shared: vec![0; vm.shared_data_bytes()], vm })
    }

    pub fn run(&mut self, times: u32) -> Result<()> {
        for _ in 0..times {
            let state = self.vm.call_with_shared(&mut self.shared, &[]).map_err(failed)?;
            ensure!(matches!(state, VmState::Finished(_)), "Keleusma did not finish");
        }
        Ok(())
    }
}
