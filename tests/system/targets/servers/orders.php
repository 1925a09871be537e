<?php
// Asks a backend for each path.
$backend = fsockopen('127.0.0.1', (int) getenv('BACKEND_PORT'));
stream_set_timeout($backend, 600);
fwrite($backend, "GET {$_SERVER['REQUEST_URI']} HTTP/1.0\r\n\r\n");
fread($backend, 4096);
