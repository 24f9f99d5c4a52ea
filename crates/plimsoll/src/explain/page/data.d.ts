// The explanation as the page gets it. The Rust types of the same names say what each part means.

/** A number past 2^53 comes as its digits. */
type Count = number | string;
/** The index of a file, and a line counted from 1. */
type Line = [number, number];

interface Explanation {
  name: string;
  files: { name: string; lines: string[] }[];
  targets: TargetView[];
}

interface TargetView {
  target: string;
  code_bytes: number;
  regions: { kind: string; name: string; bytes: Count }[];
  entries: EntryView[];
  checks: Check[];
  loops: Loop[];
  code: [address: Count, text: string, at: Line | null][];
  functions: [first: number, name: string][];
  assumptions: string[];
}

interface EntryView {
  symbol: string;
  stack_bytes: Gauge;
  instructions: Gauge;
  cycles: Gauge;
  memory_bytes: Gauge;
  unit: "cycles" | "instructions";
  total: Count | null;
  lines: [Line, Count][];
  no_line: [string, Count][];
  path: [index: number, runs: Count, cost: Count][];
  flames: Flame[];
  loops: Loop[];
  deepest_path: [string, Count][];
}

interface Gauge {
  bound: Count | null;
  own: Count | null;
  limit: Count | null;
  open: string[];
}

interface Flame {
  name: string;
  depth: number;
  cost: Count;
  at: Line | null;
}

interface Check {
  at: Line;
  column: number;
  kind: string;
  fate: "proved" | "guarded" | "kept";
  detail: string | null;
}

interface Loop {
  at: Line | null;
  passes: Count;
  place: string | null;
}
