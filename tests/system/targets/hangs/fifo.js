// libuv's four workers all wait to open FIFOs that have no writer. They are made in the working folder.
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs";

for (let i = 0; i < 6; i++) {
  execFileSync("mkfifo", [`fifo${i}`]);
  readFile(`fifo${i}`, () => {});
}
