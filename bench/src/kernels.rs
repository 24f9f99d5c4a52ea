//! The list of kernels.
//!
//! `NAME.plim` exports `run`, whose parameters are all references or slices. `NAME.c` defines `run`
//! with the same C arguments, less the instance. `NAME.kel`, where Keleusma can express the kernel,
//! has those arguments as the first fields of its shared data.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Wrapping,
    Float,
    /// Exact in Plimsoll, where C has no checks.
    Checked,
}

pub struct Kernel {
    pub name: &'static str,
    pub area: &'static str,
    pub arithmetic: Arithmetic,
    /// No signed or floating-point input is further than this from zero.
    pub magnitude: f64,
    is_unseen: bool,
}

impl Kernel {
    pub fn path(&self, extension: &str) -> PathBuf {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(if self.is_unseen {
            "kernels/unseen"
        } else {
            "kernels"
        });
        folder.join(self.name).with_extension(extension)
    }
}

const fn kernel(
    name: &'static str,
    area: &'static str,
    arithmetic: Arithmetic,
    magnitude: f64,
) -> Kernel {
    Kernel { name, area, arithmetic, magnitude, is_unseen: false }
}

/// Nothing is tuned on these, so that they show how far the figures of the others carry.
pub const UNSEEN: &[Kernel] = {
    use Arithmetic::{Checked, Float, Wrapping};
    const fn unseen(kernel: Kernel) -> Kernel {
        Kernel { is_unseen: true, ..kernel }
    }
    &[
        unseen(kernel("base64", "protocol", Checked, 0.0)),
        unseen(kernel("cipher", "protocol", Wrapping, 0.0)),
        unseen(kernel("scanner", "protocol", Wrapping, 0.0)),
        unseen(kernel("lookup", "control", Checked, 4000.0)),
        unseen(kernel("life", "script", Wrapping, 0.0)),
        unseen(kernel("particles", "script", Float, 1.0)),
        unseen(kernel("routes", "script", Checked, 0.0)),
        unseen(kernel("edit_distance", "script", Checked, 3.0)),
        unseen(kernel("escape", "script", Float, 1.0)),
        unseen(kernel("sieve", "script", Wrapping, 0.0)),
    ]
};

pub const KERNELS: &[Kernel] = {
    use Arithmetic::{Checked, Float, Wrapping};
    &[
        kernel("fir_words", "signal", Wrapping, 32767.0),
        kernel("histogram", "signal", Wrapping, 0.0),
        kernel("checksum", "protocol", Wrapping, 0.0),
        kernel("crc32", "protocol", Wrapping, 0.0),
        kernel("slip", "protocol", Wrapping, 0.0),
        kernel("matrix_words", "matrix", Wrapping, 1e6),
        kernel("heap_sort", "sorting", Wrapping, 1e6),
        kernel("insertion_sort", "sorting", Wrapping, 1e6),
        kernel("guard", "script", Wrapping, 50.0),
        kernel("interpreter", "script", Wrapping, 0.0),
        kernel("biquads", "signal", Float, 0.4),
        kernel("fir", "signal", Float, 1.0),
        kernel("mix", "signal", Float, 1.0),
        kernel("kalman", "control", Float, 1.0),
        kernel("pid", "control", Float, 1.0),
        kernel("cholesky", "matrix", Float, 1.0),
        kernel("matrix", "matrix", Float, 1.0),
        kernel("blur", "signal", Checked, 0.0),
        kernel("dot", "signal", Checked, 1000.0),
        kernel("energy", "signal", Checked, 32767.0),
        kernel("gain", "signal", Checked, 32767.0),
        kernel("servo", "control", Checked, 20000.0),
    ]
};
