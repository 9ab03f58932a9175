fn main() {
    davit::Build::new("../guest/target/wasm32-unknown-unknown/release/guest.wasm")
        .with(|options| (options.memory_size, options.fuel) = (Some(8 << 10), true))
        .compile();
}
