<?php
// Computes and sleeps in functions of several kinds, and prints the microseconds that each took, as JSON.
namespace Shop;

$spent = ["running" => [], "blocked,runnable" => []];

function cpu_time(): int
{
    $usage = getrusage();
    return ($usage["ru_utime.tv_sec"] + $usage["ru_stime.tv_sec"]) * 1000000
        + $usage["ru_utime.tv_usec"] + $usage["ru_stime.tv_usec"];
}

function spin(float $seconds): void
{
    for ($end = cpu_time() + $seconds * 1e6; cpu_time() < $end;) {
        array_sum(array_map(fn ($number) => $number * $number, range(1, 5000)));
    }
}

class Cart
{
    public function __construct()
    {
        spin(0.1);
    }

    public function total(): void
    {
        spin(0.2);
    }
}

function rows(): \Generator
{
    spin(0.1);
    yield;
}

function sort_key(int $item): int
{
    spin(0.05);
    return $item;
}

function compress(): void
{
    $data = str_repeat("0123456789", 200000);
    for ($end = cpu_time() + 200000; cpu_time() < $end;) {
        sha1($data);
    }
}

function rest(): void
{
    usleep(300000);
}

function timed(string $name, callable $function, string $state = "running"): mixed
{
    $clock = $state == "running" ? fn () => cpu_time() : fn () => hrtime(true) / 1000;
    $start = $clock();
    $result = $function();
    $GLOBALS["spent"][$state][$name] = $clock() - $start;
    return $result;
}

usleep(100000);
$cart = timed("__construct", fn () => new Cart());
timed("total", [$cart, "total"]);
timed("rest", fn () => rest(), "blocked,runnable");
timed("rows", fn () => iterator_to_array(rows()));
timed("sort_key", fn () => array_map(fn ($item) => sort_key($item), [1, 2]));
timed("compress", fn () => compress());
usleep(100000);
echo json_encode($spent);
