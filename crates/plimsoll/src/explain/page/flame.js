// The flame graph of the worst path, with the entry at the top.

const FLAME_ROW = 24;
/** A frame is drawn if it has this part of the width. */
const THINNEST_FRAME = 0.001;

/**
 * @typedef {Flame & { start: number, own: number, parent?: Frame, children: Frame[] }} Frame
 */

/**
 * Gives each frame its place, its own cost and its relatives.
 * @param {Flame[]} flames
 */
function frameTree(flames) {
  /** @type {Frame[]} */
  const open = [];
  return flames.map((flame) => {
    const parent = open[flame.depth - 1];
    const start = parent ? parent.start + Number(parent.cost) - parent.own : 0;
    /** @type {Frame} */
    const frame = { ...flame, start, own: Number(flame.cost), parent, children: [] };
    if (parent) {
      parent.own -= frame.own;
      parent.children.push(frame);
    }
    return (open[flame.depth] = frame);
  });
}

/**
 * @param {EntryView} entry
 * @param {(frame: Flame) => void} show
 */
function drawFlames(entry, show) {
  const [graph, status, frames] = [byId("flame"), byId("flame-status"), frameTree(entry.flames)];
  const [root] = frames;
  status.textContent = "";
  if (!root) {
    graph.style.height = "";
    fill(graph, [make("p.empty", `There is no worst path: ${entry.instructions.open.join("; ")}`)]);
    return;
  }
  const hottest = largest(frames.map((frame) => frame.own));
  /** @type {Map<Frame | undefined, HTMLElement>} */
  const drawn = new Map();

  /** @param {Frame} frame */
  const describe = ({ name, cost, own }) =>
    `${name}: ${counted(cost, entry.unit)}, ${percent(cost, entry.total)} of the bound, ` +
    `${percent(Math.max(own, 0), entry.total)} in its own code`;

  /**
   * @param {Frame} frame
   * @param {string} key
   */
  const neighbour = (frame, key) => {
    const level = frames.filter((it) => it.depth === frame.depth && drawn.has(it));
    const at = level.indexOf(frame);
    const moves = {
      ArrowLeft: level[at - 1],
      ArrowRight: level[at + 1],
      ArrowUp: frame.parent,
      ArrowDown: frame.children[0],
    };
    return new Map(Object.entries(moves)).get(key);
  };

  /**
   * @param {Frame} frame
   * @param {Frame} zoomed
   */
  const draw = (frame, zoomed) => {
    const element = button(`${frame.name}  ${percent(frame.cost, entry.total)}`, () => {
      zoom(frame)?.focus();
      show(frame);
    });
    element.className = frame.depth < zoomed.depth ? "caller" : "";
    element.style.top = `${frame.depth * FLAME_ROW}px`;
    element.style.left = `${100 * Math.max(0, ratio(frame.start - zoomed.start, zoomed.cost))}%`;
    element.style.width = `${100 * Math.min(1, ratio(frame.cost, zoomed.cost))}%`;
    element.tabIndex = frame === zoomed ? 0 : -1;
    element.ariaLabel = describe(frame);
    element.onfocus = element.onpointerenter = () => (status.textContent = describe(frame));
    element.onkeydown = (event) => {
      if (!event.key.startsWith("Arrow") && event.key !== "Escape") return;
      event.preventDefault();
      const next = event.key === "Escape" ? zoom(root) : drawn.get(neighbour(frame, event.key));
      if (!next) return;
      drawn.forEach((it) => (it.tabIndex = it === next ? 0 : -1));
      next.focus();
    };
    drawn.set(frame, heat(element, Math.max(frame.own, 0), hottest));
  };

  /** @param {Frame} zoomed */
  const zoom = (zoomed) => {
    drawn.clear();
    for (let caller = zoomed.parent; caller; caller = caller.parent) draw(caller, zoomed);
    const visible = [zoomed];
    for (const frame of visible) {
      draw(frame, zoomed);
      visible.push(...frame.children.filter((it) => ratio(it.cost, zoomed.cost) >= THINNEST_FRAME));
    }
    fill(graph, [...drawn.values()]);
    return drawn.get(zoomed);
  };

  graph.style.height = `${(largest(frames.map((frame) => frame.depth)) + 1) * FLAME_ROW}px`;
  status.textContent = describe(root);
  zoom(root);
}
