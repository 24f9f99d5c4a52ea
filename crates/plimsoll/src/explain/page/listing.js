// The source as a heat map and the disassembly, each following the other's selection.

/** @type {Check["fate"][]} */
const FATES = ["proved", "guarded", "kept"];
const HEAVIEST_SHOWN = 5;
/** Rows past this are not made for a file whose text is missing. */
const LONGEST_MISSING_FILE = 200_000;
const KEYWORDS =
  "and as assert break case checked const continue data default do else enum export false fn for if impl import in " +
  "let limit loop match mut newtype not or private pub return self shared static struct switch trait true typedef " +
  "use void volatile when where while yield";
const TOKEN = new RegExp(
  String.raw`(//.*|/\*.*?(?:\*/|$))|("(?:\\.|[^"\\])*"|\b\d(?:\w|\.\d)*)|\b(${KEYWORDS.replaceAll(" ", "|")})\b`,
  "g",
);

/** @param {string} text */
function highlighted(text) {
  const code = make("span.code");
  let done = 0;
  for (const { 0: token, 1: comment, 2: literal, index } of text.slice(0, 400).matchAll(TOKEN)) {
    const kind = comment ? "comment" : literal ? "literal" : "keyword";
    code.append(text.slice(done, index), make(`span.${kind}`, token));
    done = index + token.length;
  }
  code.append(text.slice(done));
  return code;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Line | null} lineOf
 */
function byLine(items, lineOf) {
  return Map.groupBy(items, (item) => keyOf(lineOf(item)));
}

/** The listings of one entry on one target. */
class Listings {
  file = 0;
  /** @type {Line | null} Absent for the code that belongs to no line. */
  line = null;
  /** @type {number[]} The rows of the selected line's instructions. */
  linked = [];

  /**
   * @param {Explanation["files"]} files
   * @param {TargetView} view
   * @param {EntryView} entry
   * @param {{ source: List, assembly: List }} lists
   */
  constructor(files, view, entry, lists) {
    this.files = files;
    this.view = view;
    this.entry = entry;
    this.lists = lists;
    this.costs = new Map(entry.lines.map(([line, cost]) => [keyOf(line), cost]));
    this.noLine = sum(entry.no_line.map(([, cost]) => cost));
    this.heaviest = entry.lines
      .filter(([, cost]) => cost !== 0)
      .sort((a, b) => Number(b[1]) - Number(a[1]));
    this.hottest = this.heaviest[0]?.[1] ?? this.noLine;
    this.checks = byLine(view.checks, (it) => it.at);
    this.loops = byLine([...view.loops, ...entry.loops], (it) => it.at);
    this.path = new Map(entry.path.map(([index, runs, cost]) => [index, { runs, cost }]));

    const starts = new Map(view.functions);
    /** @type {{ label?: string, index: number, at: Line | null, row: number }[]} */
    this.rows = [];
    view.code.forEach(([, , at], index) => {
      const label = starts.get(index);
      if (label !== undefined) this.rows.push({ label, index: -1, at, row: this.rows.length });
      this.rows.push({ index, at, row: this.rows.length });
    });
    this.rowsOfLine = byLine(
      this.rows.filter((it) => it.index >= 0),
      (it) => it.at,
    );
  }

  /** @param {Line | null} line The one to select, if this entry has it. */
  draw(line) {
    const chips = this.heaviest.slice(0, HEAVIEST_SHOWN).map(([at, cost]) => {
      const place = this.files.length > 1 ? this.place(at) : `line ${at[1]}`;
      return heat(
        button(`${place} · ${percent(cost, this.entry.total)}`, () => this.show(at)),
        cost,
        this.hottest,
      );
    });
    fill(byId("heaviest"), chips);
    const first =
      (this.costs.has(keyOf(line)) && line) ||
      (this.heaviest[0] ?? this.entry.lines[0])?.[0] ||
      null;
    this.drawAssembly();
    this.drawSource(first?.[0] ?? 0);
    this.show(first);
  }

  /** @param {Line} line */
  place([file, number]) {
    return `${this.files[file]?.name.split("/").pop()}:${number}`;
  }

  /** @param {number} file The last row is for the code that belongs to no line. */
  drawSource(file) {
    this.file = file;
    /** @type {HTMLSelectElement} */ (byId("file")).selectedIndex = file;
    const text = this.files[file]?.lines ?? [];
    const own = this.entry.lines.filter(([at]) => at[0] === file);
    const length = Math.max(
      text.length,
      Math.min(LONGEST_MISSING_FILE, largest(own.map(([at]) => at[1]))),
    );
    const [cost, number] = [digits(this.entry.total ?? 0).length + 2, String(length).length + 3];
    const longest = Math.min(400, largest(text.map((it) => it.replaceAll("\t", "    ").length)));
    const widths = {
      "--cost-columns": cost,
      "--number-columns": number,
      "--columns": cost + number + longest + 30,
    };
    const row = (/** @type {number} */ at) => this.sourceRow(at < length ? [file, at + 1] : null);
    this.lists.source.reset(length + 1, row, widths);
    this.lists.source.makeSearchable();

    const marks = own
      .filter(([, share]) => share !== 0)
      .map(([at, share]) => {
        const mark = heat(make("div"), share, this.hottest);
        [mark.style.top, mark.style.height] = [
          `${(100 * (at[1] - 1)) / (length + 1)}%`,
          `${100 / (length + 1)}%`,
        ];
        mark.style.zIndex = String(Number(2 * ratio(share, this.hottest) > 1));
        mark.onclick = () => this.show(at);
        return mark;
      });
    fill(byId("strip"), marks).style.maxHeight = `${(length + 1) * ROW_HEIGHT}px`;
  }

  /** @param {Line | null} line */
  costOf(line) {
    return this.entry.total === null ? undefined : line ? this.costs.get(keyOf(line)) : this.noLine;
  }

  /** @param {Line | null} line */
  sourceRow(line) {
    const [cost, key] = [this.costOf(line), keyOf(line)];
    const text = line && this.files[line[0]]?.lines[line[1] - 1];
    const row = make(
      "div.row",
      make("span.cost", cost === undefined ? "" : digits(cost)),
      make("span.share", cost && Number(cost) > 0 ? percent(cost, this.entry.total) : ""),
      make("span.number", String(line?.[1] ?? "")),
      line ? highlighted(text ?? "") : make("span.comment", "code that belongs to no line"),
    );
    if (cost && Number(cost) > 0) heat(row, cost, this.hottest).classList.add("warm");
    const [loop] = this.loops.get(key) ?? [];
    if (loop && line) {
      const passes = `≤ ${counted(loop.passes, "passes")}`;
      row.append(make("span.badge.loop", loop.place ? `machine loop ${passes}` : passes));
    }
    for (const fate of FATES) {
      const count = this.checks.get(key)?.filter((it) => it.fate === fate).length;
      if (count) row.append(make(`span.badge.${fate}`, `${count} ${fate}`));
    }
    return row;
  }

  drawAssembly() {
    const { view, entry, path } = this;
    const hottest = largest(entry.path.map(([, , cost]) => cost));
    const cost = digits(BigInt(hottest).toString()).length + 2;
    const number = largest(view.code.map(([address]) => BigInt(address).toString(16).length)) + 4;
    const longest = Math.min(200, largest(view.code.map(([, text]) => text.length)));
    const makeRow = (/** @type {number} */ position) => {
      const { label, index = -1, at } = this.rows[position] ?? {};
      const [instruction, step] = [view.code[index], path.get(index)];
      if (!instruction) return make("div.row.label", label ?? "");
      const row = make(
        step || entry.total === null ? "div.row" : "div.row.idle",
        make("span.cost", step ? digits(step.cost) : ""),
        make("span.number", BigInt(instruction[0]).toString(16)),
        make("span.code", instruction[1]),
        make(
          "span.from",
          `${step && step.runs !== 1 ? `×${digits(step.runs)}` : ""}${String(at?.[1] ?? "").padStart(6)}`,
        ),
      );
      if (step) heat(row, step.cost, hottest).classList.add("warm");
      return row;
    };
    const widths = {
      "--cost-columns": cost,
      "--number-columns": number,
      "--columns": 2 * cost + number + longest + 9,
    };
    this.linked = [];
    this.lists.assembly.reset(this.rows.length, makeRow, widths);
  }

  /**
   * Selects a line, and in the disassembly the row that is given or else its costliest instruction.
   * @param {Line | null} line
   * @param {number} [row]
   */
  show(line, row) {
    const { source, assembly } = this.lists;
    if (line && line[0] !== this.file) this.drawSource(line[0]);
    this.line = line;
    source.select(line ? Math.min(line[1], source.length) - 1 : source.length - 1);

    const own = this.rowsOfLine.get(keyOf(line)) ?? [];
    const cost = (/** @type {{ index: number }} */ { index }) =>
      Number(this.path.get(index)?.cost ?? 0);
    const chosen = row ?? own.toSorted((a, b) => cost(b) - cost(a))[0]?.row;
    this.linked.forEach((at) => assembly.row(at)?.classList.remove("linked"));
    this.linked = own
      .map((it) => it.row)
      .filter((at) => Math.abs(at - (chosen ?? 0)) < 8 * CHUNK_ROWS);
    this.linked.forEach((at) => assembly.row(at)?.classList.add("linked"));
    if (chosen !== undefined) assembly.select(chosen);
    this.describe(line, own.length);
  }

  /** @param {Flame} frame A routine with no source is shown beside the line that calls it. */
  showFrame({ name, at }) {
    this.show(at, this.rows.find((it) => it.label === name && it.at === null)?.row);
  }

  /** @param {number} index */
  chooseSourceRow(index) {
    this.show(index + 1 < this.lists.source.length ? [this.file, index + 1] : null);
  }

  /** @param {number} row */
  chooseAssemblyRow(row) {
    this.show(this.rows[row]?.at ?? null, row);
  }

  /** @param {number} step 1 for the next lighter line, -1 for the next heavier. */
  moveByWeight(step) {
    const at = this.heaviest.findIndex(([line]) => keyOf(line) === keyOf(this.line));
    const next = this.heaviest[at < 0 ? 0 : at + step];
    if (next) this.show(next[0]);
  }

  /**
   * @param {Line | null} line
   * @param {number} instructions
   */
  describe(line, instructions) {
    const { unit, total, no_line: noLine } = this.entry;
    const [cost, key] = [this.costOf(line), keyOf(line)];
    const share =
      cost === undefined
        ? ""
        : Number(cost) === 0
          ? "Not on the worst path. "
          : `${counted(cost, unit)} of ${digits(total ?? 0)}, ${percent(cost, total)}. `;
    const code =
      instructions === 0
        ? "No instruction comes from it."
        : `${counted(instructions, "instructions")} in the code.`;
    /** @type {(kind: string, label: string, text: string) => HTMLElement} */
    const note = (kind, label, text) => make("li", make(`span.badge.${kind}`, label), text);
    const loops = (this.loops.get(key) ?? []).map(({ passes, place }) =>
      note(
        "loop",
        place ? "machine loop" : "loop",
        `at most ${counted(passes, "passes")}${place ? `, at ${place}` : ""}`,
      ),
    );
    const checks = (this.checks.get(key) ?? []).map(({ fate, kind, column, detail }) =>
      note(fate, fate, `${kind} check at column ${column}${detail ? `: ${detail}` : ""}`),
    );
    const functions = line
      ? []
      : noLine.map(([name, part]) => make("li", `${counted(part, unit)} in ${name}`));
    const heading = make(
      "p",
      make("strong", line ? this.place(line) : "No line"),
      " ",
      share,
      code,
    );
    fill(byId("detail"), [heading, fill(make("ul"), [...loops, ...checks, ...functions])]);
  }
}
