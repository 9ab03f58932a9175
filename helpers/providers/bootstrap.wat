;; The memory functions of C, for wasm32 guests that were built without a libc.
;; A length of zero touches no byte, so it never traps, whatever the pointers are.
(module
  (import "env" "memory" (memory 0))

  (func $memcpy (export "memcpy") (param $to i32) (param $from i32) (param $length i32) (result i32)
    (if (local.get $length)
      (then (memory.copy (local.get $to) (local.get $from) (local.get $length))))
    (local.get $to))

  (func $memmove (export "memmove") (param $to i32) (param $from i32) (param $length i32) (result i32)
    (if (local.get $length)
      (then (memory.copy (local.get $to) (local.get $from) (local.get $length))))
    (local.get $to))

  (func $memset (export "memset") (param $to i32) (param $value i32) (param $length i32) (result i32)
    (if (local.get $length)
      (then (memory.fill (local.get $to) (local.get $value) (local.get $length))))
    (local.get $to))

  (func $memcmp (export "memcmp") (param $a i32) (param $b i32) (param $length i32) (result i32)
    (local $difference i32)
    (block $done
      (loop $next
        (br_if $done (i32.eqz (local.get $length)))
        (local.set $difference (i32.sub (i32.load8_u (local.get $a)) (i32.load8_u (local.get $b))))
        (local.set $a (i32.add (local.get $a) (i32.const 1)))
        (local.set $b (i32.add (local.get $b) (i32.const 1)))
        (local.set $length (i32.sub (local.get $length) (i32.const 1)))
        (br_if $next (i32.eqz (local.get $difference)))))
    (local.get $difference)))
