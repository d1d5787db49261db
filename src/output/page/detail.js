// The chosen function: its histogram, all its statistics, its values and its caveats.

const CHART = { width: 370, top: 16, bottom: 116, height: 136, leastBins: 16 };

// Round durations between two bins, few enough for their labels to stay apart.
function ticksBetween(firstBin, endBin) {
  for (const [steps, stride] of [[[1, 2, 5], 1], [[1], 1], [[1], 3]]) {
    const ticks = [];
    for (let power = 0; power < 20; power += stride) ticks.push(...steps.map((s) => s * 10 ** power));
    const inside = ticks.filter((tick) => binOf(tick) >= firstBin && binOf(tick) <= endBin);
    if (inside.length <= 6 || stride === 3) return inside;
  }
}

const tickText = (tick) => duration(tick).replace(/\.0+ /, " ");

function histogram(row) {
  const { width, top, bottom, height, leastBins } = CHART;
  const bins = binsOf(row);
  const margin = Math.max(1, Math.ceil((leastBins - (bins.at(-1).bin - bins[0].bin)) / 2));
  const firstBin = Math.max(bins[0].bin - margin, 0);
  const endBin = bins.at(-1).bin + 1 + margin;
  const step = width / (endBin - firstBin);
  const xOf = (bin) => (bin - firstBin) * step;
  const most = largest(bins, (each) => each.calls);
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img",
                               "aria-label": "How many calls took how long" });

  for (const { bin, calls, tooShort } of bins) {
    const tall = Math.max((bottom - top) * calls / most, 2); // a lone slow call must show
    const range = tooShort ? `<${duration(row.resolution)}` :
      `${duration(Math.max(binStart(bin), row.resolution ?? 0))} to ${duration(binStart(bin + 1))}`;
    chart.append(
      shape("rect", { x: xOf(bin), y: bottom - tall, width: step * 0.88, height: tall }),
      shape("rect", { class: "hover", x: xOf(bin), y: top, width: step, height: bottom - top },
            shape("title", {}, `${range}: ${plural(calls, "call")}`)));
  }
  chart.append(shape("line", { x1: 0, x2: width, y1: bottom, y2: bottom }));
  for (const tick of ticksBetween(firstBin, endBin)) {
    const x = xOf(binOf(tick));
    chart.append(shape("line", { x1: x, x2: x, y1: bottom, y2: bottom + 4 }),
                 shape("text", { x, y: height - 4 }, tickText(tick)));
  }
  let takenUntil = -Infinity;
  for (const key of ["p50", "p99"]) {
    const x = xOf(Math.max(binOf(+row[key]), bins[0].bin));
    if (x < takenUntil) continue;
    takenUntil = x + 24;
    chart.append(shape("line", { class: "mark", x1: x, x2: x, y1: top - 3, y2: bottom }),
                 shape("text", { class: "mark", x, y: top - 6 }, key));
  }
  return chart;
}

function statisticList(row) {
  const statistics = [["calls", marked(row.calls, count)]];
  const addTimes = (...keys) => statistics.push(
    ...keys.filter((key) => key in row).map((key) => [key, timeText(row[key])]));
  addTimes("total", "self", "mean", "min", "p50", "p90", "p99", "p999", "max");
  if (row.bins && row.timed < row.calls) statistics.push(["timed", count(row.timed)]);
  addTimes("running", "blocked", "waiting");
  statistics.push(...report.sums.map((label, place) => [label, row.sums[place]]));
  return element("dl", {}, ...statistics.map(
    ([name, text]) => element("div", {}, element("dt", {}, name), element("dd", {}, text))));
}

function valueSummary(value) {
  const code = (text) => element("code", {}, text);
  const faint = (text) => element("span", { class: "faint" }, text);
  const line = element("p", {}, element("b", {}, value.key), faint(" last "), code(value.last));
  if (value.min !== value.max) {
    line.append(faint(", from "), code(value.min), faint(" to "), code(value.max));
  }
  if ("sum" in value) line.append(faint(", sum "), code(value.sum), faint(", mean "), code(value.mean));
  value.commonest.filter(([, times]) => times > 1).forEach(([text, times], place) => {
    line.append(faint(place === 0 ? ", commonest " : ", "), code(text),
                faint(` (${value.exact ? "" : "≥"}${count(times)}×)`));
  });
  if (value.unavailable) line.append(faint(`, unavailable ${plural(value.unavailable, "time")}`));
  if ("onlyOf" in value) line.append(faint(`; only of the ${count(value.onlyOf)} recorded`));
  return line;
}

function slowestList({ slowest: calls = [], someTimes }) {
  if (calls.length === 0) return [];
  const items = calls.map(([nanoseconds, call]) => element(
    "li", {}, element("b", {}, timeText(nanoseconds)), element("code", {}, call)));
  const title = someTimes ? "The slowest of its recorded calls" : "Its slowest calls";
  return [element("p", { class: "faint" }, title), element("ol", {}, ...items)];
}

function callerList({ callers = [] }) {
  if (callers.length === 0) return [];
  const items = callers.map(([place, calls, total]) => element(
    "li", {}, element("b", {}, total === null ? "" : timeText(total)),
    element("code", {}, place, element("small", {}, ` ${callsText(calls)}`))));
  return [element("p", { class: "faint" }, "Its callers"), element("ul", {}, ...items)];
}

function showDetail(row) {
  if (!row) return byId("detail").replaceChildren(element("p", { class: "faint" }, "No function."));
  byId("detail").replaceChildren(
    element("h3", {}, row.name), element("small", {}, row.place),
    row.bins ? histogram(row) : "", statisticList(row),
    ...slowestList(row), ...callerList(row),
    ...(row.values ?? []).map(valueSummary),
    ...(row.notes ?? []).map((note) => element("p", { class: "faint" }, note)));
}

