use davit::ir::interpret::Interpreter;
use davit::{Input, OptLevel, Options, Target, TargetRequest, Unit};
use davit_plug_in::pass::reuse_quotients;
use davit_plug_in::target::{CPU, WithoutDivider};

fn target() -> Target {
    Target::select_with(&[&WithoutDivider], &TargetRequest::cpu(CPU)).unwrap()
}

#[test]
fn only_this_crate_knows_the_target() {
    assert_eq!(target().description().cpu, CPU);
    assert!(Target::for_cpu(CPU).is_err());
}

#[test]
fn a_module_compiles_without_the_divider() {
    let wat = r#"(module (func (export "share") (param i32 i32) (result i32)
        (i32.div_u (local.get 0) (local.get 1))))"#;
    let divides = |target: Target| {
        let options = Options { listing: true, ..Options::default() };
        let artifact = davit::compile(&[Input::wasm("m", wat)], &target, &options).unwrap();
        artifact.assembly.unwrap().contains("\tdivu ")
    };
    assert!(divides(Target::for_cpu("rv32imc").unwrap()));
    assert!(!divides(target()));
}

/// The emulated core faults on a division.
#[test]
fn its_code_runs() {
    let options = davit_conformance::options(OptLevel::Speed);
    davit_conformance::check_operations(&target(), &options);
    davit_conformance::check_scripts(&target(), &options);
}

#[test]
fn its_own_pass_saves_a_division_and_keeps_the_result() {
    let ir = "davit-ir 1
        export func digits(a: i32, b: i32) -> i32 {
            return iadd(udiv(a, b), urem(a, b))
        }";
    let mut options = Options::default();
    options.experiment.add_pass("reuse-quotients", "word-accesses", reuse_quotients);
    let target = target();
    let calls = |options: &Options| {
        let mut unit = Unit::translate(&[Input::ir("m", ir)], &target, options).unwrap();
        unit.optimize().unwrap();
        let digits = unit.module.decls.find_function("digits").unwrap();
        assert_eq!(Interpreter::new(&unit.module).call(digits, &[47, 10]), Ok(vec![11]));
        let body = unit.module.bodies[digits].as_ref().unwrap();
        let calls = body.blocks.keys().flat_map(|block| body.block_callees(block)).count();
        assert!(!unit.generate().unwrap().object.is_empty());
        calls
    };
    assert_eq!((calls(&Options::default()), calls(&options)), (2, 1));
}
