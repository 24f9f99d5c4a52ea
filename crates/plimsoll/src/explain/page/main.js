// Draws the page, and draws it again for each choice of entry and target.

/**
 * @param {string} id
 * @param {string[]} names
 * @param {() => void} change
 */
function menu(id, names, change) {
  const select = /** @type {HTMLSelectElement} */ (
    fill(
      byId(id),
      names.map((name) => new Option(name)),
    )
  );
  select.addEventListener("change", change);
  return select;
}

function offerThemes() {
  const toggle = byId("theme");
  let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const label = () => (toggle.textContent = isDark ? "Light" : "Dark");
  toggle.addEventListener("click", () => {
    isDark = !isDark;
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
    label();
  });
  label();
}

/** @param {Explanation} explanation */
function start({ files, targets }) {
  /** @type {Listings | undefined} */
  let listings;
  const source = new List(byId("source"), (row) => listings?.chooseSourceRow(row));
  const assembly = new List(byId("assembly"), (row) => listings?.chooseAssemblyRow(row));

  const draw = () => {
    const view = targets[target.selectedIndex];
    const shown = view?.entries[entry.selectedIndex];
    if (!view || !shown) return;
    drawFigures(view, shown);
    drawFlames(shown, (frame) => listings?.showFrame(frame));
    const line = listings?.line ?? null;
    listings = new Listings(files, view, shown, { source, assembly });
    listings.draw(line);
    drawMemory(view, shown);
    drawTargets(targets, view, entry.selectedIndex, (index) => {
      target.selectedIndex = index;
      draw();
      byId("targets").querySelectorAll("button")[index]?.focus();
    });
    fill(
      byId("assumptions"),
      view.assumptions.map((text) => make("li", text)),
    );
  };
  const entries = targets[0]?.entries ?? [];
  const entry = menu(
    "entry",
    entries.map((it) => it.symbol),
    draw,
  );
  const target = menu(
    "target",
    targets.map((it) => it.target),
    draw,
  );
  const names = files.map(({ name, lines }) => (lines.length > 0 ? name : `${name} (not found)`));
  const file = menu("file", names, () => listings?.show([file.selectedIndex, 1]));
  file.hidden = files.length < 2 && files[0]?.lines.length !== 0;

  const actions = new Map([
    ["n", () => listings?.moveByWeight(1)],
    ["p", () => listings?.moveByWeight(-1)],
    ["ArrowLeft", () => source.element.focus()],
    ["ArrowRight", () => assembly.element.focus()],
  ]);
  for (const list of [source, assembly]) {
    list.element.addEventListener("keydown", (event) => {
      // With Shift, the arrows still scroll a long line.
      const action = actions.get(event.key);
      if (!action || event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
  }

  const work = entries.map((it) => Number(it.total));
  entry.selectedIndex = work.indexOf(largest(work));
  document.querySelector("main")?.removeAttribute("hidden");
  draw();
}

offerThemes();
start(JSON.parse(byId("data").textContent));
