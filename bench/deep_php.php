<?php
// Works 50 distinct functions deep. Prints the seconds that the work took.
function level0(int $steps): void
{
    $start = hrtime(true);
    for ($total = $number = 0; $number < $steps; $number++) {
        $total += $number * 3 % 7;
    }
    echo (hrtime(true) - $start) / 1e9, "\n";
}

for ($number = 1; $number < 50; $number++) {
    eval("function level$number(\$steps) { level" . ($number - 1) . "(\$steps); }");
}
usleep(300000); // A profiler has attached by then.
level49((int) $argv[1]);
