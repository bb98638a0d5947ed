//! An inlined method that does nearly all the work, for a given time in ms.

use std::hint::black_box;
use std::time::{Duration, Instant};

struct Hasher {
    state: u64,
}

impl Hasher {
    #[inline(always)]
    fn scramble(&mut self, divisor: u64) {
        let mut left = 300_000;
        while left > 0 {
            self.state = (!self.state / (divisor | 1)) * (self.state | 1) + self.state % 1009; // hottest
            left -= 1;
        }
    }
}

#[inline(never)]
fn process(divisor: u64) -> u64 {
    let mut hasher = Hasher { state: divisor };
    hasher.scramble(divisor);
    hasher.state
}

fn main() {
    let length = Duration::from_millis(std::env::args().nth(1).unwrap().parse().unwrap());
    println!("ready 1");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let start = Instant::now();
    while start.elapsed() < length {
        black_box(process(black_box(7)));
    }
}
