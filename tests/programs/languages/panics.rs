//! Panics through traced frames.
use std::panic;

mod store {
    #[inline(never)]
    pub fn check(i: u64) -> u64 {
        if i % 4 == 0 {
            panic!("a multiple of four");
        }
        i
    }

    #[inline(never)]
    pub fn insert(i: u64) -> u64 {
        check(i) + 1
    }
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let rounds = 99 + std::env::args().count() as u64;
    let sum: u64 = (0..rounds)
        .map(|i| panic::catch_unwind(|| store::insert(i)).unwrap_or(0))
        .sum();
    println!("sum {}", sum);
}
