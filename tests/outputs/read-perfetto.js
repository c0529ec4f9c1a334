// Answers SQL with the Perfetto in the folder given, so that one start serves many traces.
// Each line of input is {"trace": TEXT} or {"sql": TEXT}, and gets a line of output:
// {"cells": [TEXT...]} or {"error": TEXT}.
import { createInterface } from "node:readline";
import { Engine } from "./perfetto-engine.js";

const engine = await Engine.start(process.argv[2]);
for await (const line of createInterface({ input: process.stdin })) {
  /** @type {{trace?: string, sql?: string}} */
  const { trace, sql } = JSON.parse(line);
  try {
    if (trace !== undefined) engine.load(trace);
    console.log(JSON.stringify({ cells: sql === undefined ? [] : engine.query(sql) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
