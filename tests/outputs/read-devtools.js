// Prints, as JSON, what Chrome's trace engine finds in the trace file given.
import { readFileSync } from "node:fs";
import * as Trace from "@paulirish/trace_engine";

const model = Trace.TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(readFileSync(process.argv[2], "utf8")).traceEvents);
const data = model.parsedTrace()?.data;
if (!data) throw new Error("the engine found no trace");

/** @type {Record<string, string[]>} */
const tracks = {};
for (const [pid, { threads }] of data.Renderer.processes) {
  for (const { name, tree } of threads.values()) {
    const spans = tracks[`${data.Meta.processNames.get(pid)?.args.name}/${name}`] = /** @type {string[]} */ ([]);
    /** @param {Iterable<Trace.Helpers.TreeHelpers.TraceEntryNode>} nodes @param {string} parents */
    const list = (nodes, parents) => {
      for (const { entry, children } of nodes) {
        spans.push(`${parents}${entry.name} ${Math.round(entry.dur ?? 0)}`);
        list(children, `${parents}${entry.name} > `);
      }
    };
    list(tree?.roots ?? [], "");
  }
}
const flows = data.Flows.flows.map((flow) => flow.map((e) => e.name).join(" -> "));
console.log(JSON.stringify({ tracks, flows }));
