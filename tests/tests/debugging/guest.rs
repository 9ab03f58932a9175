//! The same guest in Rust.
#![no_std]

#[link(wasm_import_module = "env")]
unsafe extern "C" {
    safe fn sense(channel: i32) -> i32;
}

fn sample(channel: i32) -> i32 {
    sense(channel) + 1 // SENSE
}

#[inline(never)]
fn accumulate(channel: i32) -> i32 {
    let total = sample(channel); // SAMPLE
    let tripled = sense(total * 3); // TRIPLE
    tripled ^ 5 // RETURN
}

#[unsafe(no_mangle)]
extern "C" fn measure(channel: i32) -> i32 {
    accumulate(channel) - 2 // ACCUMULATE
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
