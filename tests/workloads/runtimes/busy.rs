// Maps, sorting, formatting and a thread, for as many milliseconds as the argument says.
use std::collections::HashMap;
use std::time::{Duration, Instant};

#[inline(never)]
fn work(duration: Duration) -> usize {
    let start = Instant::now();
    let mut total = 0;
    while start.elapsed() < duration {
        let mut counts = HashMap::new();
        for i in 0..2000u64 {
            *counts.entry(format!("{:x}", i * 7919 % 1013)).or_insert(0) += 1;
        }
        let mut words: Vec<_> = counts.into_iter().collect();
        words.sort();
        total += words.len();
    }
    total
}

fn main() {
    let half = Duration::from_millis(std::env::args().nth(1).unwrap().parse::<u64>().unwrap() / 2);
    let total = work(half) + std::thread::spawn(move || work(half)).join().unwrap();
    println!("{}", total);
}
