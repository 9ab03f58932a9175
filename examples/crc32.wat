;; CRC-32, as zlib and Ethernet compute it. crc32.c calls this module from firmware.
(module
  (memory (export "memory") 1)

  ;; The checksum of the `length` bytes at `address`. It traps if they run past the memory.
  (func (export "checksum") (param $address i32) (param $length i32) (result i32)
    (local $crc i32) (local $bits i32)
    (local.set $crc (i32.const -1))
    (block $done
      (loop $next_byte
        (br_if $done (i32.eqz (local.get $length)))
        (local.set $crc (i32.xor (local.get $crc) (i32.load8_u (local.get $address))))
        (local.set $bits (i32.const 8))
        (loop $next_bit
          (local.set $crc
            (i32.xor
              (i32.shr_u (local.get $crc) (i32.const 1))
              (select (i32.const 0xedb88320) (i32.const 0)
                      (i32.and (local.get $crc) (i32.const 1)))))
          (br_if $next_bit (local.tee $bits (i32.sub (local.get $bits) (i32.const 1)))))
        (local.set $address (i32.add (local.get $address) (i32.const 1)))
        (local.set $length (i32.sub (local.get $length) (i32.const 1)))
        (br $next_byte)))
    (i32.xor (local.get $crc) (i32.const -1))))
