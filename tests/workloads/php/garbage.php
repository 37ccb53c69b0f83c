<?php
// Makes the collector work, and prints the microseconds that it took.
function tidy(): float
{
    for ($spent = 0; $spent < 300000;) {
        for ($count = 0; $count < 100000; $count++) {
            $cycle = new stdClass();
            $cycle->self = $cycle;
        }
        $start = hrtime(true);
        gc_collect_cycles();
        $spent += (hrtime(true) - $start) / 1000;
    }
    return $spent;
}

gc_enable();
gc_disable(); // It has its buffer now, and runs only when asked.
echo tidy();
