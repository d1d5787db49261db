#![allow(mixed_script_confusables, uncommon_codepoints)]

trait Wägbar {
    fn 重さ(&self, maß: u64) -> u64;
}

struct Käse;

impl Wägbar for Käse {
    fn 重さ(&self, maß: u64) -> u64 {
        ähnlich(maß)
    }
}

#[inline(always)]
fn ähnlich(maß: u64) -> u64 {
    maß * 2
}

static mut ZÄHLER: u64 = 0;

fn größe(n: u64) -> u64 {
    unsafe { ZÄHLER += 10 };
    n + 1
}

fn main() {
    println!("sum={}", größe(1) + größe(2) + größe(3) + Käse.重さ(4));
}
