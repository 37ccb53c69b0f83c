<?php
// Blocks inside code of many kinds, prints the frames that PHP itself reports there, and waits.
namespace Shop;

function block(): void
{
    // An entry has a function, and the place from which it was called.
    $calls = [["function" => "fgets"], ...debug_backtrace(), ["function" => "{main}"]];
    $calls[0] += ["file" => __FILE__, "line" => __LINE__ + 12];
    $frames = [];
    foreach ($calls as $index => $call) {
        $name = (isset($call["class"]) ? strtok($call["class"], "\0") . "::" : "") . $call["function"];
        $inside = $calls[$index - 1] ?? [];
        // The code of an eval() goes by the name of that statement.
        $frames[] = [$name == "eval" ? "{main}" : $name, $inside["file"] ?? "<built-in>", $inside["line"] ?? 0];
    }
    echo json_encode($frames), "\n";
    flush();
    // It ends when its input does.

    fgets(STDIN);
}

class Account
{
    public function __construct()
    {
        $this->balance;
    }

    public function __get(string $name): mixed
    {
        return self::größe(300);
    }

    public static function größe(int $depth): mixed
    {
        return $depth ? self::größe($depth - 1) : eval(str_repeat("\n", 700) . "\\Shop\\block();");
    }
}

function rows(): \Generator
{
    yield array_map(fn () => new Account(), [1]);
}

$start = new class {
    public function run(): void
    {
        foreach (rows() as $row) {
            echo $row;
        }
    }
};
PHP_VERSION_ID < 80100 ? $start->run() : (new \Fiber([$start, "run"]))->start();
