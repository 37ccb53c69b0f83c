<?php
// A page for php-fpm, with the fault that its query names.
namespace Shop;

class Prices
{
    public function fetch(int $port): string
    {
        return file_get_contents("http://127.0.0.1:$port/");
    }
}

function open_session(): void
{
    $file = fopen("session", "c");
    flock($file, LOCK_EX);
    usleep(10000);
}

function check_password(): void
{
    password_hash("secret", PASSWORD_BCRYPT, ["cost" => 7]);
}

match ($_GET["fault"]) {
    "upstream" => (new Prices())->fetch((int) $_GET["port"]),
    "file_lock" => open_session(),
    "hashing" => check_password(),
};
echo "done\n";
