<?php
// Keeps making and freeing code. PHP frees no named function, so this uses files: outer_N runs only inner_N.
$folder = sys_get_temp_dir() . "/churn-" . getmypid();
mkdir($folder);
for ($number = 1000; $number < 1200; $number++) {
    // A reader outside the process can name only code that lasts a while.
    $rounds = $number % 5 ? 5000 : 200000;
    file_put_contents("$folder/inner_$number", "<?php for (\$count = 0; \$count < $rounds; \$count++);");
    file_put_contents("$folder/outer_$number", "<?php include '$folder/inner_$number';");
}
for ($end = hrtime(true) + $argv[1] * 1e9; hrtime(true) < $end; $number++) {
    include "$folder/outer_" . (1000 + $number % 200);
}
array_map("unlink", glob("$folder/*"));
rmdir($folder);
