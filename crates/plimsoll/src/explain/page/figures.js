// The figures against their limits, the picture of memory, and the table of targets.

const MOST_REGIONS = 12;

/** @param {TargetView} view Foreign code has static data in place of an instance. */
function isForeign(view) {
  return view.regions.some((it) => it.kind === "static");
}

/** @param {Gauge} gauge A limit on a figure with no bound is passed. */
function isOver({ bound, limit }) {
  return limit !== null && (bound === null || BigInt(bound) > BigInt(limit));
}

/**
 * @param {Count} at
 * @param {Count} scale
 */
function loadLine(at, scale) {
  const line = make("div.load-line");
  line.style.left = `${100 * ratio(at, scale)}%`;
  line.title = `The limit: ${digits(at)}`;
  return line;
}

/**
 * @param {Count} value
 * @param {Count} scale
 */
function meter(value, scale) {
  const bar = make("div.fill");
  bar.style.width = `${100 * ratio(value, scale)}%`;
  return make("div.meter", bar);
}

/** @param {Gauge} gauge */
function verdict(gauge) {
  const { bound, limit } = gauge;
  if (limit === null) return make("p", "No limit is set");
  if (bound === null) return make("p.bad", `✕ Cannot be held to the limit of ${digits(limit)}`);
  const spare = BigInt(limit) - BigInt(bound);
  return isOver(gauge)
    ? make("p.bad", `✕ ${digits(String(-spare))} over the limit of ${digits(limit)}`)
    : make("p.good", `✓ ${digits(String(spare))} under the limit of ${digits(limit)}`);
}

/**
 * @param {string} title
 * @param {Gauge} gauge
 * @param {string} unit
 */
function figure(title, gauge, unit) {
  const { bound, own, limit } = gauge;
  const suffix = bound === null ? `${unit} + natives` : unit;
  const value = own === null ? ["No bound"] : [digits(own), make("small", suffix)];
  const card = make("div.figure", make("h2", title), make("strong", ...value));
  card.classList.toggle("over", isOver(gauge));
  if (own !== null && limit !== null) {
    const scale = 1.08 * largest([own, limit]);
    card.appendChild(meter(own, scale)).append(loadLine(limit, scale));
  }
  if (own !== null || limit !== null) card.append(verdict(gauge));
  card.append(...gauge.open.slice(0, 3).map((reason) => make("p", reason)));
  return card;
}

/**
 * @param {TargetView} view
 * @param {EntryView} entry
 */
function drawFigures(view, entry) {
  const cards = [
    figure("Instructions", entry.instructions, ""),
    figure("Stack", entry.stack_bytes, " bytes"),
  ];
  const cycles = figure("Cycles", entry.cycles, "");
  if (entry.cycles.own !== null || entry.cycles.limit !== null) cards.unshift(cycles);
  if (entry.memory_bytes.limit !== null || view.regions.some((it) => it.kind !== "static")) {
    cards.push(figure("State, arena and stack", entry.memory_bytes, " bytes"));
  }
  if (view.checks.length > 0) {
    const [proved, ...others] = FATES.map((fate) => view.checks.filter((it) => it.fate === fate));
    const value = make("strong", digits(proved?.length ?? 0));
    value.append(make("small", ` of ${digits(view.checks.length)}`));
    const rest = others.map((checks, at) => `${digits(checks.length)} ${FATES[at + 1]}`);
    cards.push(make("div.figure", make("h2", "Checks proved"), value, make("p", rest.join(", "))));
  }
  fill(byId("figures"), cards);
}

/**
 * @param {string[]} headings
 * @param {HTMLElement[]} rows
 */
function table(headings, rows) {
  const head = make("thead", make("tr", ...headings.map((text) => make("th", text))));
  return make("table", head, fill(make("tbody"), rows));
}

/**
 * The largest parts in their order, then the rest as one.
 * @param {TargetView["regions"]} parts
 * @param {string} kind
 */
function fewest(parts, kind) {
  const small = new Set(
    parts.toSorted((a, b) => Number(b.bytes) - Number(a.bytes)).slice(MOST_REGIONS),
  );
  if (small.size < 2) return parts;
  const rest = { kind, name: `${small.size} more`, bytes: sum([...small].map((it) => it.bytes)) };
  return [...parts.filter((part) => !small.has(part)), rest];
}

/**
 * @param {TargetView} view
 * @param {EntryView} entry
 */
function drawMemory(view, entry) {
  const frames = entry.deepest_path.map(([name, bytes]) => ({ kind: "stack", name, bytes }));
  const groups = Object.entries({
    state: fewest(
      view.regions.filter((it) => it.kind !== "arena"),
      "state",
    ),
    arena: view.regions.filter((it) => it.kind === "arena"),
    stack: fewest(frames, "stack"),
  });
  const total = sum(groups.flatMap(([, parts]) => parts.map((it) => it.bytes)));
  const { limit } = entry.memory_bytes;
  const scale = limit === null ? total : 1.04 * largest([total, limit]);
  const hold = make("div.hold", ...(limit === null ? [] : [loadLine(limit, scale)]));
  const rows = groups.flatMap(([group, parts]) =>
    parts.map(({ kind, name, bytes }) => {
      if (Number(bytes) > 0) {
        const part = hold.appendChild(make(`div.part.in-${group}`));
        part.style.width = `${100 * ratio(bytes, scale)}%`;
        part.title = `${name}: ${counted(bytes, "bytes")}`;
      }
      const isField = group === "state" && !["state", "static"].includes(kind);
      const title = make("th", make(`span.swatch.in-${group}`), name);
      const where = !isField ? kind : kind === "padding" ? "state" : `${kind} state`;
      return make("tr", title, make("td", where), make("td", digits(bytes)));
    }),
  );
  const sums = groups
    .filter(([group]) => !isForeign(view) || group !== "arena")
    .map(([group, parts]) => {
      if (group === "stack" && entry.stack_bytes.own === null) return "stack with no bound";
      const name = isForeign(view) && group === "state" ? "static" : group;
      return `${name} ${digits(sum(parts.map((it) => it.bytes)))}`;
    });
  byId("memory-sum").textContent = sums.join(" + ");
  fill(byId("memory"), [hold, table(["Part, and the deepest call path", "Where", "Bytes"], rows)]);
}

/**
 * @param {TargetView[]} targets
 * @param {TargetView} shown
 * @param {number} entryIndex
 * @param {(index: number) => void} choose
 */
function drawTargets(targets, shown, entryIndex, choose) {
  /** @param {Count} count */
  const plain = (count) => ({ bound: count, own: count, limit: null, open: [] });
  /** @type {[string, (view: TargetView) => Gauge | undefined][]} */
  const columns = [
    ["Cycles", (view) => view.entries[entryIndex]?.cycles],
    ["Instructions", (view) => view.entries[entryIndex]?.instructions],
    ["Stack", (view) => view.entries[entryIndex]?.stack_bytes],
    ["Memory", (view) => (isForeign(view) ? undefined : view.entries[entryIndex]?.memory_bytes)],
    ["Code bytes", (view) => plain(view.code_bytes)],
  ];
  const rows = targets.map((view, index) => {
    const row = make(
      "tr",
      make(
        "th",
        button(view.target, () => choose(index)),
      ),
    );
    row.ariaCurrent = String(view === shown);
    for (const [, gaugeOf] of columns) {
      const [gauge, cell] = [gaugeOf(view), row.appendChild(make("td"))];
      if (gauge?.own == null) {
        cell.append("–");
        cell.title = gauge?.open.join("; ") ?? "";
        continue;
      }
      const text = `${isOver(gauge) ? "✕ " : ""}${digits(gauge.own)}${gauge.bound === null ? " +" : ""}`;
      cell.append(text, meter(gauge.own, largest(targets.map((it) => gaugeOf(it)?.own ?? null))));
      cell.className = isOver(gauge) ? "bad over" : "";
      cell.title = isOver(gauge) ? verdict(gauge).textContent : gauge.open.join("; ");
    }
    return row;
  });
  fill(byId("targets"), [table(["Target", ...columns.map(([name]) => name)], rows)]);
}
