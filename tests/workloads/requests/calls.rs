// As calls.cpp.
use std::time::{Duration, Instant};

#[inline(never)]
fn recurse(depth: u32) -> u32 {
    let inner = if depth > 0 { recurse(depth - 1) } else { 0 };
    std::thread::sleep(Duration::from_micros(200));
    inner + 1
}

fn main() {
    let count: u32 = std::env::args().nth(2).unwrap().parse().unwrap();
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let work = move || {
        for i in 0..count {
            let start = Instant::now();
            recurse(i % 5);
            println!("{}", start.elapsed().as_nanos());
        }
    };
    let threads: Vec<_> = (0..3).map(|_| std::thread::spawn(work)).collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}
