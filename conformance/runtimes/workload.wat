;; `main` takes the units of work to do. Each part is hot in its turn. Wasmtime compiles a module once, and keeps it.
(module

  (func $looping (param $n i32) (result i32) (local $x i32)
    (loop $again
      (local.set $x (i32.add (i32.mul (local.get $x) (local.get $x)) (local.get $n)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $x))

  (func $small (param $x i32) (param $i i32) (result i32)
    (i32.add (i32.mul (local.get $x) (local.get $x)) (local.get $i)))

  (func $calling (param $n i32) (result i32) (local $x i32)
    (loop $again
      (local.set $x (call $small (local.get $x) (local.get $n)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $x))

  (func $recursing (param $depth i32) (result i32)
    (if (result i32) (local.get $depth)
      (then (i32.xor (call $recursing (i32.sub (local.get $depth) (i32.const 1))) (local.get $depth)))
      (else (i32.const 1))))

  (func $main (export "main") (param $work i32) (local $n i32)
    (drop (call $looping (i32.mul (local.get $work) (i32.const 40000000))))
    (drop (call $calling (i32.mul (local.get $work) (i32.const 30000000))))
    (local.set $n (i32.mul (local.get $work) (i32.const 40000)))
    (loop $again
      (drop (call $recursing (i32.const 200)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
