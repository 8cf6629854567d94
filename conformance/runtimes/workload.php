<?php
// Takes the units of work to do. Each part is hot in its turn. PHP never frees compiled code.

function looping(int $n): int {
    $x = 1;
    for ($i = 0; $i < $n; $i++) {
        $x = ($x * $x + $i) & 0xffffff;
    }
    return $x;
}

function small(int $x, int $i): int {
    return ($x * $x + $i) & 0xffffff;
}

function inlining(int $n): int {
    $x = 1;
    for ($i = 0; $i < $n; $i++) $x = small($x, $i);
    return $x;
}

function recursing(int $depth, int $x): int {
    return $depth === 0 ? $x : recursing($depth - 1, $x + 1) ^ $x;
}

$work = (int) $argv[1];
$result = 0;
for ($i = 0; $i < $work * 300; $i++) $result ^= looping(100000);
for ($i = 0; $i < $work * 100; $i++) $result ^= inlining(100000);
for ($i = 0; $i < $work * 20000; $i++) $result ^= recursing(200, $i);
echo $result, "\n";
