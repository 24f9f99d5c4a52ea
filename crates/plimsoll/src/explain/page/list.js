// A long list of rows of one height, of which one is selected by pointer or by keyboard.

/** As `--row` in the style sheet. */
const ROW_HEIGHT = 20;
/** Rows are made this many at a time, as they come near the view. */
const CHUNK_ROWS = 250;
/** In a list that the browser should be able to search, this many are made at once. */
const SEARCHABLE_CHUNKS = 40;

class List {
  /** @type {(index: number) => HTMLElement} */
  #makeRow = () => make("div");
  /** @type {HTMLElement[]} */
  #chunks = [];
  #nearing;
  length = 0;
  selected = -1;

  /**
   * @param {HTMLElement} element
   * @param {(index: number) => void} choose Called where the reader picks a row.
   */
  constructor(element, choose) {
    this.element = element;
    this.#nearing = new IntersectionObserver(
      (seen) =>
        seen.forEach(
          (it) =>
            it.isIntersecting && this.#make(this.#chunks.findIndex((chunk) => chunk === it.target)),
        ),
      { root: element, rootMargin: "1000px" },
    );
    element.addEventListener("click", ({ target }) => {
      const row = target instanceof Element ? target.closest(".row") : null;
      if (row) choose(Number(row.ariaPosInSet) - 1);
    });
    element.addEventListener("keydown", (event) => {
      const page = Math.floor(element.clientHeight / ROW_HEIGHT) - 1;
      const moves = {
        ArrowUp: -1,
        ArrowDown: 1,
        PageUp: -page,
        PageDown: page,
        Home: -Infinity,
        End: Infinity,
      };
      const move = new Map(Object.entries(moves)).get(event.key);
      if (move === undefined || this.length === 0) return;
      event.preventDefault();
      choose(Math.max(0, Math.min(this.length - 1, this.selected + move)));
    });
  }

  /**
   * @param {number} length
   * @param {(index: number) => HTMLElement} makeRow
   * @param {Record<string, number>} widths Of the style sheet's columns, in characters.
   */
  reset(length, makeRow, widths) {
    [this.length, this.#makeRow, this.selected] = [length, makeRow, -1];
    Object.entries(widths).forEach(([name, width]) =>
      this.element.style.setProperty(name, `${width}ch`),
    );
    this.#nearing.disconnect();
    this.#chunks = Array.from({ length: Math.ceil(length / CHUNK_ROWS) }, (_, number) => {
      const chunk = make("div.chunk");
      chunk.role = "presentation";
      chunk.style.height = `${Math.min(CHUNK_ROWS, length - number * CHUNK_ROWS) * ROW_HEIGHT}px`;
      this.#nearing.observe(chunk);
      return chunk;
    });
    this.element.removeAttribute("aria-activedescendant");
    fill(this.element, this.#chunks);
  }

  makeSearchable() {
    this.#chunks.slice(0, SEARCHABLE_CHUNKS).forEach((_, number) => this.#make(number));
  }

  /** @param {number} number */
  #make(number) {
    const [chunk, first] = [this.#chunks[number], number * CHUNK_ROWS];
    if (!chunk || chunk.hasChildNodes()) return chunk;
    for (let index = first; index < Math.min(this.length, first + CHUNK_ROWS); index++) {
      const row = chunk.appendChild(this.#makeRow(index));
      row.id = `${this.element.id}-${index + 1}`;
      [row.role, row.ariaPosInSet, row.ariaSetSize] = [
        "option",
        String(index + 1),
        String(this.length),
      ];
    }
    return chunk;
  }

  /** @param {number} index */
  row(index) {
    return this.#make(Math.floor(index / CHUNK_ROWS))?.children[index % CHUNK_ROWS];
  }

  /** @param {number} index A row that is far from the view comes to its middle. */
  select(index) {
    this.row(this.selected)?.removeAttribute("aria-selected");
    this.selected = index;
    const [row, view] = [this.row(index), this.element];
    if (!row) return;
    row.ariaSelected = "true";
    view.setAttribute("aria-activedescendant", row.id);
    const [top, room] = [index * ROW_HEIGHT, view.clientHeight - ROW_HEIGHT];
    const nearest = Math.max(top - room, Math.min(top, view.scrollTop));
    view.scrollTop = Math.abs(nearest - view.scrollTop) > 2 * ROW_HEIGHT ? top - room / 2 : nearest;
  }
}
