//! Calls whose guards the passes remove or move still trap as they must.

use super::*;

const MODULE: &str = r#"
    (type $a (func (param i32) (result i32))) (type $b (func (result i32)))
    (table 4 funcref) (elem (i32.const 0) $double $triple $laps)
    (global $laps (mut i32) (i32.const 0))
    (func $double (type $a) (i32.mul (local.get 0) (i32.const 2)))
    (func $triple (type $a) (i32.mul (local.get 0) (i32.const 3)))
    (func $laps (export "laps") (type $b) (global.get $laps))
    (func (export "masked") (param i32 i32) (result i32)
        (call_indirect (type $a) (local.get 1) (i32.and (local.get 0) (i32.const 3))))
    (func (export "nearly_masked") (param i32 i32) (result i32)
        (call_indirect (type $a) (local.get 1) (i32.and (local.get 0) (i32.const 4))))
    (func (export "looped") (param $slot i32) (param $count i32) (result i32) (local $x i32)
        (block (loop
            (br_if 1 (i32.eqz (local.get $count)))
            (global.set $laps (i32.add (global.get $laps) (i32.const 1)))
            (local.set $x (call_indirect (type $a) (i32.add (local.get $x) (i32.const 1)) (local.get $slot)))
            (local.set $count (i32.sub (local.get $count) (i32.const 1)))
            (br 0)))
        (local.get $x))"#;

#[test]
fn constant_masked_and_unchanging_indices() {
    let mut scenario = Scenario::new(MODULE);
    for slot in -1..=4 {
        scenario.wat += &format!(
            "(func (export \"slot{slot}\") (param i32) (result i32)
                (call_indirect (type $a) (local.get 0) (i32.const {slot})))"
        );
        scenario.call(format!("slot{slot}"), &[5]);
        for count in [0, 3] {
            scenario.call("looped", &[slot, count]);
            scenario.call("laps", &[]);
        }
    }
    sweep(&mut scenario, "masked", 4, 5);
    sweep(&mut scenario, "nearly_masked", 4, 5);
    assert_eq!(tally(&check(&scenario, Some(&[1, 1, 2, 0]))), [29, 6, 4, 3]);
}
