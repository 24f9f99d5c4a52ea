//! The kernels of `kernels.plim`, to be built with overflow checks for the host and for WebAssembly.

use std::slice::{from_raw_parts, from_raw_parts_mut};

/// Exports each kernel, and beside it a function that repeats it, as a call into WebAssembly from
/// the driver takes longer than most kernels.
macro_rules! kernels {
    ($($name:ident($a:ident: $A:ty, $b:ident: $B:ty, $out:ident: $Out:ty) $body:block)*) => {$(
        mod $name {
            use super::*;

            #[inline(always)]
            fn kernel($a: &[$A], $b: &[$B], $out: &mut [$Out]) $body

            #[inline(never)]
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C" fn once(a: *const $A, m: usize, b: *const $B, n: usize, out: *mut $Out, o: usize) {
                // SAFETY: the benchmark passes three separate slices.
                unsafe { kernel(from_raw_parts(a, m), from_raw_parts(b, n), from_raw_parts_mut(out, o)) }
            }

            #[unsafe(export_name = concat!("repeat_", stringify!($name)))]
            unsafe extern "C" fn repeat(times: u32, a: *const $A, m: usize, b: *const $B, n: usize, out: *mut $Out, o: usize) {
                // SAFETY: as for `once`.
                (0..times).for_each(|_| unsafe { once(std::hint::black_box(a), m, b, n, out, o) });
            }
        }
    )*};
}

fn exactly<T: TryFrom<i32>>(x: i32) -> T {
    T::try_from(x).ok().unwrap()
}

fn between(from: i32, to: i32, sixteenths: i32) -> i32 {
    from + (((to - from) * sixteenths) >> 4)
}

kernels! {
    sum_i64(a: i64, _b: i64, out: i64) { out[0] = a.iter().fold(0, |total, x| total + x); }
    sum_i32(a: i32, _b: i32, out: i32) { out[0] = a.iter().fold(0, |total, x| total + x); }
    dot(a: i32, b: i32, out: i32) { out[0] = (0..a.len()).fold(0, |total, i| total + a[i] * b[i]); }
    add(a: i32, b: i32, out: i32) { for i in 0..a.len() { out[i] = a[i] + b[i]; } }
    multiply(a: i32, b: i32, out: i32) { for i in 0..a.len() { out[i] = a[i] * b[i]; } }
    negate(a: i32, _b: i32, out: i32) { for i in 0..a.len() { out[i] = -a[i]; } }
    shift(a: i32, b: i32, out: i32) { for i in 0..a.len() { out[i] = a[i] >> b[i]; } }
    divide(a: i32, b: i32, out: i32) { for i in 0..a.len() { out[i] = a[i] / b[i]; } }
    narrow(a: i32, _b: i32, out: i16) { for i in 0..a.len() { out[i] = exactly(a[i]); } }
    to_integer(a: f32, _b: f32, out: i32) {
        for i in 0..a.len() {
            assert!(a[i] >= -2147483648.0 && a[i] < 2147483648.0);
            out[i] = a[i] as i32;
        }
    }
    gather(a: i32, b: i32, out: i32) { for i in 0..b.len() { out[i] = a[b[i] as usize]; } }
    spans_from_memory(a: i32, b: i32, out: i32) {
        for i in 0..b.len() { out[i] = a[1..b[i] as usize].len() as i32; }
    }
    spans_from_index(a: i32, b: i32, out: i32) {
        for i in 0..b.len() - 3 {
            let span = &a[i..i + 4];
            out[i] = span[0] ^ span[3];
        }
    }
    exclusive_or(a: i32, b: i32, out: i32) { for i in 0..a.len() { out[i] = a[i] ^ b[i]; } }
    conditional_sum(a: i32, b: i32, out: i32) {
        out[0] = (0..a.len()).fold(0, |total, i| if b[i] > 0 { total + a[i] } else { total });
    }
    distance(a: i32, b: i32, out: i32) {
        out[0] = (0..a.len()).fold(0, |total, i| total + (a[i] - b[i]).abs());
    }
    moments(a: i32, _b: i32, out: i64) {
        let wide = a.iter().map(|&x| i64::from(x));
        (out[0], out[1]) = wide.fold((0, 0), |(sum, squares), x| (sum + x, squares + x * x));
    }
    stencil(a: i32, _b: i32, out: i32) {
        for i in 1..a.len() - 1 { out[i] = (a[i - 1] + 2 * a[i] + a[i + 1]) >> 2; }
    }
    scale(a: i32, b: i32, out: i16) {
        let gain = b[0];
        for i in 0..a.len() { out[i] = exactly((a[i] * gain + 128) >> 8); }
    }
    polynomial(a: i32, _b: i32, out: i32) { for i in 0..a.len() { out[i] = (3 * a[i] + 5) * a[i] + 7; } }
    crossfade(a: i32, b: i32, out: i32) { for i in 0..a.len() { out[i] = between(a[i], b[i], 5); } }
    brighten(a: u8, b: u8, out: u8) { for i in 0..a.len() { out[i] = a[i] + b[i]; } }
    mix_i16(a: i16, b: i16, out: i16) { for i in 0..a.len() { out[i] = a[i] + b[i] / 2; } }
    quantise(a: f32, b: f32, out: i16) {
        for i in 0..a.len() {
            let level = a[i] * 0.5 + b[i] * 0.25;
            assert!(level > -32769.0 && level < 32768.0);
            out[i] = level as i16;
        }
    }
    prefix_sums(a: i32, _b: i32, out: i32) {
        let mut total = 0;
        for i in 0..a.len() {
            total += a[i];
            out[i] = total;
        }
    }
    rows(a: i32, b: i32, out: i32) {
        for row in 0..a.len() / 128 {
            out[row] = (0..128).fold(0, |total, column| total + a[row * 128 + column] * b[column]);
        }
    }
    fir(a: i32, b: i32, out: i32) {
        for i in 0..a.len() - 7 { out[i] = (0..8).fold(0, |total, tap| total + a[i + tap] * b[tap]) >> 8; }
    }
    convolution(a: u8, b: i16, out: i16) {
        for y in 0..a.len() / 130 - 2 {
            for x in 0..128 {
                let mut total = 0;
                for down in 0..3 {
                    for across in 0..3 {
                        total += i32::from(a[(y + down) * 130 + x + across]) * i32::from(b[down * 3 + across]);
                    }
                }
                out[y * 128 + x] = exactly(total >> 4);
            }
        }
    }
    fft(a: i32, b: i32, out: i32) {
        out[..2048].copy_from_slice(&a[..2048]);
        for stage in 0..10 {
            let half = 1 << stage;
            for group in 0..512 >> stage {
                for k in 0..half {
                    let (top, twiddle) = (2 * half * group + k, k << (9 - stage));
                    let (bottom, cos, sin) = (top + half, b[twiddle], b[1024 + twiddle]);
                    let re = (out[bottom] * cos - out[1024 + bottom] * sin) >> 10;
                    let im = (out[bottom] * sin + out[1024 + bottom] * cos) >> 10;
                    let (x, y) = (out[top], out[1024 + top]);
                    (out[top], out[1024 + top]) = ((x + re) >> 1, (y + im) >> 1);
                    (out[bottom], out[1024 + bottom]) = ((x - re) >> 1, (y - im) >> 1);
                }
            }
        }
    }
    kalman(a: f64, _b: f64, out: i32) {
        let [mut position, mut speed, mut pp, mut ps, mut ss] = [0.0, 0.0, 1.0, 0.0, 1.0];
        for i in 0..a.len() {
            position += speed;
            pp += 2.0 * ps + ss + 0.25;
            ps += ss;
            ss += 0.125;
            let (error, near, far) = (a[i] - position, pp / (pp + 4.0), ps / (pp + 4.0));
            position += near * error;
            speed += far * error;
            ss -= far * ps;
            ps -= near * ps;
            pp -= near * pp;
            assert!(position > -2147483649.0 && position < 2147483648.0);
            out[i] = position as i32;
        }
    }
    adpcm(a: i16, b: i32, out: u8) {
        let (mut predicted, mut level) = (0, 0);
        for i in 0..a.len() {
            let (step, error) = (b[level as usize], i32::from(a[i]) - predicted);
            let code = (i32::abs(error) * 4 / step).min(7);
            let change = (step * (2 * code + 1)) >> 3;
            predicted = i32::clamp(if error < 0 { predicted - change } else { predicted + change }, -32768, 32767);
            level = i32::clamp(level + if code < 4 { -1 } else { 2 * code - 6 }, 0, 88);
            out[i] = exactly(if error < 0 { code + 8 } else { code });
        }
    }
    sha256(a: u32, b: u32, out: u32) {
        let (mut hash, mut w) = ([1u32, 2, 3, 4, 5, 6, 7, 8], [0; 64]);
        let turns = |x: u32, p, q| x.rotate_right(p) ^ x.rotate_right(q);
        let sum = |terms: &[u32]| terms.iter().copied().fold(0, u32::wrapping_add);
        for block in a.chunks_exact(16) {
            w[..16].copy_from_slice(block);
            for t in 16..64 {
                let (x, y) = (w[t - 15], w[t - 2]);
                w[t] = sum(&[w[t - 16], turns(x, 7, 18) ^ (x >> 3), w[t - 7], turns(y, 17, 19) ^ (y >> 10)]);
            }
            let mut v = hash;
            for t in 0..64 {
                let (choice, majority) = (v[6] ^ (v[4] & (v[5] ^ v[6])), (v[0] & v[1]) | (v[2] & (v[0] | v[1])));
                let first = sum(&[v[7], turns(v[4], 6, 11) ^ v[4].rotate_right(25), choice, b[t], w[t]]);
                let second = sum(&[majority, turns(v[0], 2, 13) ^ v[0].rotate_right(22)]);
                v = [sum(&[first, second]), v[0], v[1], v[2], sum(&[v[3], first]), v[4], v[5], v[6]];
            }
            hash = std::array::from_fn(|k| hash[k].wrapping_add(v[k]));
        }
        out[..8].copy_from_slice(&hash);
    }
    packets(a: u8, _b: u8, out: u32) {
        out[..4].fill(0);
        let mut at = 0;
        while at + 2 <= a.len() {
            let end = at + 2 + usize::from(a[at + 1] & 31);
            if end > a.len() { break; }
            out[usize::from(a[at] & 3)] += a[at + 2..end].iter().fold(0, |total, &it| total + u32::from(it));
            at = end;
        }
    }
}
