// The chosen function over time: its calls a second, and a heat map of how long they took. A call
// lies where it began. The map is drawn on a canvas, since it may have tens of thousands of cells.

const HISTORY = { left: 62, right: 8, rateTop: 16, rateBottom: 70, heatTop: 94, heatBottom: 226,
                  height: 248, leastBins: 12, labelWidth: 96 };

const pad = (number, digits = 2) => String(number).padStart(digits, "0");

// With as many decimals as tell apart two times that lie `step` nanoseconds apart.
function clockText(sinceStart, step) {
  const decimals = Math.min(Math.max(Math.ceil(9 - Math.log10(step) - 1e-9), 0), 6);
  if (!report.wallClock) return `${(sinceStart / 1e9).toFixed(decimals)} s`;
  const date = new Date(report.startedMs + sinceStart / 1e6);
  const day = report.elapsed > 86400e9 ? `${pad(date.getMonth() + 1)}-${pad(date.getDate())} ` : "";
  const fraction = decimals === 0 ? "" : `.${pad(date.getMilliseconds(), 3)}`;
  return `${day}${pad(date.getHours())}:${pad(date.getMinutes())}:${pad(date.getSeconds())}${fraction}`;
}

function roundStep(least) {
  const seconds = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200];
  const steps = [3, 4, 5, 6, 7, 8].flatMap((power) => [1, 2, 5].map((each) => each * 10 ** power));
  return [...steps, ...seconds.map((each) => each * 1e9)].find((step) => step >= least) ??
    Math.ceil(least / 86400e9) * 86400e9;
}

const rateText = (rate) => (rate >= 100 ? count(Math.round(rate)) : String(+rate.toPrecision(2)));

class HistoryChart {
  constructor() {
    this.canvas = byId("history-canvas");
    this.intervals = report.intervals.map(([start, end, lost]) => ({ start, end, lost }));
    byId("history").hidden = this.intervals.length === 0;
    byId("history-losses").hidden = this.intervals.every(({ lost }) => lost === null);
    this.canvas.addEventListener("mousemove", (event) => this.describe(event.offsetX));
    this.canvas.addEventListener("mouseleave", () => this.describe(-1));
    new ResizeObserver(() => this.draw()).observe(this.canvas.parentElement);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  show(row) {
    this.row = row;
    this.cells = new Map((row?.history ?? []).map(([place, calls, max, bins]) => {
      const { start, end } = this.intervals[place];
      return [this.intervals[place], { calls, max, bins: binsOf({ bins }), rate: 1e9 * calls / (end - start) }];
    }));
    byId("history-name").textContent = row?.name ?? "";
    this.draw();
    this.describe(-1);
  }

  draw() {
    if (this.intervals.length === 0 || !this.cells) return;
    const { left, right, rateBottom, heatBottom } = HISTORY;
    const width = this.canvas.parentElement.clientWidth;
    this.bottom = this.row?.bins ? heatBottom : rateBottom;
    const height = this.bottom + HISTORY.height - heatBottom;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    this.canvas.style.height = `${height}px`;
    this.pen = this.canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "10.5px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
    const style = getComputedStyle(this.canvas);
    this.colour = (name) => style.getPropertyValue(`--${name}`);
    this.start = this.intervals[0].start;
    this.length = this.intervals.at(-1).end - this.start;
    this.right = width - right;
    this.xOf = (time) => Math.round(left + (this.right - left) * (time - this.start) / this.length);
    this.drawLosses();
    this.drawRate();
    if (this.row?.bins) this.drawHeat();
    this.drawClock();
  }

  box(colour, { start, end }, top, bottom, alpha = 1, leastWidth = 1) {
    Object.assign(this.pen, { fillStyle: this.colour(colour), globalAlpha: alpha });
    this.pen.fillRect(this.xOf(start), top, Math.max(this.xOf(end) - this.xOf(start), leastWidth), bottom - top);
    this.pen.globalAlpha = 1;
  }

  label(text, x, y, align) {
    Object.assign(this.pen, { fillStyle: this.colour("faint"), textAlign: align });
    this.pen.fillText(text, x, y);
  }

  rule(y, text) {
    this.box("line", { start: this.start, end: this.start + this.length }, y, y + 1);
    this.label(text, HISTORY.left - 6, y, "right");
  }

  drawLosses() {
    for (const interval of this.intervals.filter(({ lost }) => lost !== null)) {
      this.box("warning", interval, HISTORY.rateTop, this.bottom);
      this.box("mark", interval, this.bottom + 1, this.bottom + 4);
    }
  }

  drawRate() {
    const { left, rateTop, rateBottom } = HISTORY;
    // The last interval may be a sliver, whose rate says little.
    const cells = [...this.cells.values()];
    const most = largest(cells.length > 1 ? cells.slice(0, -1) : cells, ({ rate }) => rate) || 1;
    this.label("calls a second", left, rateTop - 9, "left");
    this.rule(rateTop, rateText(most));
    this.rule(rateBottom, "0");
    for (const [interval, { rate }] of this.cells) {
      const tall = Math.max((rateBottom - rateTop) * Math.min(rate / most, 1), 1);
      this.box("accent", interval, rateBottom - tall, rateBottom, 0.6);
    }
  }

  drawHeat() {
    const { left, heatTop, heatBottom, leastBins } = HISTORY;
    const bins = binsOf(this.row);
    const margin = Math.max(1, Math.ceil((leastBins - (bins.at(-1).bin - bins[0].bin)) / 2));
    const firstBin = Math.max(bins[0].bin - margin, 0);
    const endBin = bins.at(-1).bin + 1 + margin;
    const yOf = (bin) => Math.round(heatBottom - (heatBottom - heatTop) * (bin - firstBin) / (endBin - firstBin));
    this.label("how long they took; a stronger colour is more calls", left, heatTop - 9, "left");
    for (const tick of ticksBetween(firstBin, endBin)) this.rule(yOf(binOf(tick)), tickText(tick));
    this.rule(heatBottom, "");
    const most = largest([...this.cells.values()], (cell) => largest(cell.bins, ({ calls }) => calls));
    for (const [interval, cell] of this.cells) {
      for (const { bin, calls } of cell.bins) {
        // By the logarithm, and never faint: a lone slow call is what the reader is looking for.
        const strength = 0.4 + 0.6 * (most > 1 ? Math.log(calls) / Math.log(most) : 1);
        this.box("accent", interval, Math.min(yOf(bin + 1), yOf(bin) - 2), yOf(bin), strength,
                 calls === 1 ? 4 : 1);
      }
    }
  }

  drawClock() {
    const { left, labelWidth } = HISTORY;
    const step = roundStep(this.length * labelWidth / Math.max(this.right - left, labelWidth));
    const zone = new Date(report.startedMs).getTimezoneOffset() * 60e3;
    const phase = report.wallClock ? (report.startedMs - zone) % Math.max(step / 1e6, 1) * 1e6 : 0;
    const first = Math.ceil((this.start + phase) / step) * step - phase;
    for (let time = first; time <= this.start + this.length; time += step) {
      const x = this.xOf(time);
      this.box("faint", { start: time, end: time }, this.bottom, this.bottom + 5);
      this.label(clockText(time, step), x, this.bottom + 14, x > this.right - 30 ? "right" : "center");
    }
  }

  describe(x) {
    const interval = x < 0 ? null : this.intervals.find(({ start, end }) => this.xOf(start) <= x && x <= this.xOf(end));
    if (!interval) return byId("history-status").replaceChildren();
    const length = interval.end - interval.start;
    const cell = this.cells.get(interval);
    byId("history-status").textContent = [
      `${duration(length)} from ${clockText(interval.start, Math.min(length, 1e9))}`,
      cell ? callsText(cell.calls) : interval.lost === null && "no calls",
      cell && `${rateText(cell.rate)} a second`,
      cell?.max && `the slowest ${timeText(cell.max)}`,
      interval.lost !== null && (interval.lost ? `${plural(interval.lost, "event")} lost` : "records lost"),
    ].filter(Boolean).join(" · ");
  }
}

