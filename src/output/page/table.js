// The table of functions. Only the rows in view exist as elements, between two tall empty ones, so
// that ten thousand functions sort and scroll as fast as ten.

const ROW_HEIGHT = 26;
const ROWS_DRAWN = 32;
const ROWS_ABOVE_VIEW = 8;

const classOf = (key) => (report.sums.includes(key) ? "sum" : key);
// One whose count is a lower bound may well have been called.
const isIdle = (row) => row.calls === 0;

class FunctionTable {
  constructor(onChoice) {
    this.onChoice = onChoice;
    this.scroller = byId("scroller");
    const timed = report.rows.filter((row) => row.bins);
    this.columns = timed.length === 0 ? ["name", "calls", ...report.sums] :
      ["name", "calls", ...report.sums, "total", "self", "mean", "p50", "p99", "max", "shape"];
    this.weight = timed.length === 0 ? "calls" : "total";
    this.heaviest = largest(report.rows, (row) => row[this.weight] ?? 0);
    this.lastBin = largest(timed, (row) => binsOf(row).at(-1).bin);
    this.firstBin = this.lastBin - largest(timed, (row) => this.lastBin - binsOf(row)[0].bin);
    this.key = this.columns.includes(report.sort) ? report.sort : this.weight;
    this.ascending = this.key === "name";
    this.sorted = [...report.rows];
    this.matches = () => true;

    // Where nothing was called, the idle rows are all that there is to see.
    const idle = report.rows.filter(isIdle).length;
    byId("idle").hidden = idle === 0 || idle === report.rows.length;
    byId("idle-count").textContent = `show ${count(idle)} never called`;
    byId("idle-box").checked = report.allRows || idle === report.rows.length;
    byId("idle-box").addEventListener("change", () => this.find(this.matches));
    byId("headings").append(...this.columns.map((key) => this.heading(key)));
    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("keydown", (event) => this.step(event));
    byId("rows").addEventListener("click", (event) => {
      const place = event.target.closest("tr")?.dataset.place;
      if (place !== undefined) this.choose(this.shown[place]);
    });
    this.sort();
  }

  heading(key) {
    if (key === "shape") return element("th", { class: "shape" }, "Durations");
    const label = key === "name" ? "Function" : key[0].toUpperCase() + key.slice(1);
    const cell = element("th", { class: key === "name" ? "text" : classOf(key), "data-key": key },
                         element("button", {}, label));
    cell.addEventListener("click", () => {
      this.ascending = key === this.key ? !this.ascending : key === "name";
      this.key = key;
      this.sort();
    });
    return cell;
  }

  // Rows without the statistic come last in either direction.
  sort() {
    const { key } = this;
    const sign = this.ascending ? 1 : -1;
    this.sorted.sort((left, right) => (left[key] === undefined) - (right[key] === undefined) ||
                                      sign * ((left[key] > right[key]) - (left[key] < right[key])));
    for (const cell of byId("headings").children) {
      cell.ariaSort = cell.dataset.key !== key ? null : this.ascending ? "ascending" : "descending";
    }
    this.find(this.matches);
  }

  find(matches) {
    this.matches = matches;
    this.shown = this.sorted.filter(
      (row) => matches(row.name) && (byId("idle-box").checked || !isIdle(row)));
    const all = count(report.probes);
    byId("row-count").textContent =
      this.shown.length === report.probes ? all : `${count(this.shown.length)} of ${all}`;
    this.scroller.scrollTop = 0;
    if (this.shown.includes(this.chosen)) return this.choose(this.chosen);
    // The first rows are often called once, and have no histogram worth showing.
    this.choose(this.shown.slice(0, 10).find((row) => row.timed >= 50) ?? this.shown[0]);
  }

  choose(row) {
    this.chosen = row;
    this.draw();
    this.onChoice(row);
  }

  reveal(name) {
    const place = this.shown.findIndex((row) => row.name === name);
    if (place >= 0) this.moveTo(place);
  }

  step(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const place = this.shown.indexOf(this.chosen) + by;
    if (this.shown[place]) this.moveTo(place);
  }

  moveTo(place) {
    const { scrollTop, clientHeight } = this.scroller;
    const least = (place + 2) * ROW_HEIGHT - clientHeight;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, least), place * ROW_HEIGHT);
    this.choose(this.shown[place]);
  }

  draw() {
    const first = Math.max(Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - ROWS_ABOVE_VIEW, 0);
    const rows = this.shown.slice(first, first + ROWS_DRAWN);
    const spacer = (height) => element("tr", { style: `height: ${height * ROW_HEIGHT}px` });
    byId("rows").replaceChildren(
      spacer(first),
      ...rows.map((row, at) => element(
        "tr", { "data-place": first + at, "aria-selected": row === this.chosen },
        ...this.columns.map((key) => this.cell(row, key)))),
      spacer(Math.max(this.shown.length - first - rows.length, 0)));
  }

  cell(row, key) {
    if (key === "name") {
      const share = 100 * (row[this.weight] ?? 0) / (this.heaviest || 1);
      return element("td", { class: "text share", title: row.name, style: `--share: ${share}%` },
                     row.name, row.partial ? element("small", {}, " partial") : "");
    }
    if (key === "shape") return element("td", { class: key }, row.bins ? this.sparkline(row) : "");
    const text = row.sums?.[report.sums.indexOf(key)] ??
      (key === "calls" ? marked(row.calls, count) : timeText(row[key]));
    return element("td", { class: classOf(key) + (key === this.key ? " sorted" : "") }, text);
  }

  // All rows share one axis, so further right is slower.
  sparkline(row) {
    const bins = binsOf(row);
    const most = largest(bins, (each) => each.calls);
    const outline = bins.map(({ bin, calls }) => `M${bin} 16v-${1 + 15 * calls / most}h1V16z`);
    const viewBox = `${this.firstBin} 0 ${Math.max(this.lastBin - this.firstBin + 1, 24)} 16`;
    return shape("svg", { viewBox, preserveAspectRatio: "none" },
                 shape("path", { d: outline.join("") }));
  }
}

