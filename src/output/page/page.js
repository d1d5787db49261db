// The heading and the short lists, and what ties the parts together.

// The search box reaches those that are further down.
const MOST_LISTED = 200;

const pairsOf = (flat) => flat.flatMap((item, at) => (at % 2 === 0 ? [[item, flat[at + 1]]] : []));
const RANK_PLACES = new Map(
  [...new Set(report.rows.flatMap((row) => pairsOf(row.spread?.totals ?? []).map(([rank]) => rank)))]
    .sort((left, right) => left - right).map((rank, place) => [rank, place]));

const limitText = (time, isFromEnd) => duration(time) + (isFromEnd ? " before the end" : "");

function showOutline() {
  document.title = `uprobe-count: ${report.title}`;
  byId("title").textContent = byId("title").title = report.title;
  const lowerBound = report.rows.some((row) => row.calls.mark);
  const facts = [
    `${lowerBound ? "at least " : ""}${plural(report.calls, "call")} in ${duration(report.elapsed)}`,
    report.ranks > 1 && plural(report.ranks, "rank"),
    report.where && `where ${report.where}`,
    report.unfinished && "only what never ended",
    report.since !== null && `from ${limitText(report.since, report.sinceEnd)}`,
    report.until !== null && `until ${limitText(report.until, report.untilEnd)}`,
    report.overhead > 0 && `probes cost about ${duration(report.overhead)}`,
    report.rows.some((row) => row.bins) &&
      `times ${report.corrected ? "leave out" : "include"} their cost`,
  ];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  for (const text of report.whyEmpty ? [report.whyEmpty] : report.warnings) {
    byId("warnings").append(element("p", { class: "warning", role: "alert" }, text));
  }
  const origin = report.host === undefined ? "" :
    `Recorded on ${report.host}, ${new Date(report.startedMs).toLocaleString()}. `;
  byId("footer").textContent = `${origin}Made by uprobe-count ${report.version}.`;
}

function showList(name, items, toRow) {
  byId(`${name}-rows`).replaceChildren(...items.slice(0, MOST_LISTED).map(toRow));
  byId(`${name}-count`).textContent =
    items.length > MOST_LISTED ? `the first ${MOST_LISTED} of ${count(items.length)}` : "";
}

// A bar for each rank, in the same place for every function, so that one rank reads downwards.
function rankBars({ totals, mean, max, maxRank, ofCalls }) {
  const amount = ofCalls ? callsText : timeText;
  const chart = shape("svg", { class: "rank-bars", viewBox: `0 0 ${RANK_PLACES.size} 100`,
                               preserveAspectRatio: "none" });
  const bar = (rank, total) =>
    `M${RANK_PLACES.get(rank) + 0.08} 100v-${Math.max(100 * total / max, 4)}h.84V100z`;
  const ranks = new Map(pairsOf(totals));
  chart.append(shape("path", { d: [...ranks].map(([rank, total]) => bar(rank, total)).join("") }),
               shape("path", { class: "most", d: bar(maxRank, max) }),
               shape("line", { x1: 0, x2: RANK_PLACES.size, y1: 100 - 100 * mean / max,
                               y2: 100 - 100 * mean / max }));
  chart.addEventListener("mousemove", (event) => {
    const rank = [...RANK_PLACES.keys()][Math.floor(RANK_PLACES.size * event.offsetX / chart.clientWidth)];
    chart.parentElement.title = ranks.has(rank) ? `rank ${rank}: ${amount(ranks.get(rank))}` : "";
  });
  return chart;
}

function rankRow(row) {
  const { name, spread } = row;
  const amount = spread.ofCalls ? callsText : timeText;
  const isKnown = spread.mean > 0 && !spread.meanTooShort;
  const some = spread.ranks < report.ranks ?
    element("small", {}, ` probed in ${count(spread.ranks)} of ${count(report.ranks)}`) : "";
  return element(
    "tr", {}, element("td", { class: "text", title: name }, name, some),
    element("td", { class: "least" }, amount(spread.min)),
    element("td", { class: "mean" }, amount(spread.mean)),
    element("td", {}, amount(spread.max)),
    element("td", {}, isKnown ? `+${Math.round(100 * spread.max / spread.mean - 100)}%` : "–"),
    element("td", {}, spread.min >= spread.max || spread.maxTooShort ? "–" : spread.maxRank),
    element("td", { class: "range-column" }, isKnown ? rankBars(spread) : ""));
}

// First the functions in which the other ranks would wait longest for the slowest.
function showRanks(matches) {
  const rows = report.rows.filter((row) => row.spread && row.calls > 0);
  const excess = ({ spread }) => spread.max - spread.mean;
  rows.sort((left, right) => left.spread.ofCalls - right.spread.ofCalls || excess(right) - excess(left));
  byId("ranks").hidden = rows.length === 0;
  showList("rank", rows.filter((row) => matches(row.name)), rankRow);
}

function slowRow(call) {
  const thread = `${call.rank === null ? "" : `rank ${call.rank} · `}${call.comm} ${call.tid}`;
  return element("tr", {}, element("td", {}, timeText(call.duration)),
                 element("td", { class: "usual faint" }, timeText(call.median)),
                 element("td", { class: "began" }, clockText(call.at, 1000)),
                 element("td", { class: "thread" }, thread),
                 element("td", { class: "text" }, call.call,
                         call.caller ? element("small", {}, ` from ${call.caller}`) : ""));
}

function showSlowest(matches) {
  byId("slowest").hidden = report.slowest.length === 0;
  const kind = byId("slowest").dataset.kind = byId("slowest-kind").value;
  byId("slowest-none").hidden = report[kind].length !== 0;
  document.querySelector("#slowest .list").hidden = report[kind].length === 0;
  showList("slowest", report[kind].filter((call) => matches(call.name)), slowRow);
}

function showSkipped() {
  byId("skipped").hidden = report.skipped.length === 0;
  byId("skipped-count").textContent =
    `${plural(report.skipped.length, "function")} could not be probed`;
  for (const [name, reason] of report.skipped) {
    byId("skipped-rows").append(element("li", {}, element("code", {}, name), `: ${reason}`));
  }
}

function start() {
  showOutline();
  showSkipped();
  const history = new HistoryChart();
  const table = new FunctionTable((row) => {
    showDetail(row);
    history.show(row);
  });
  const flameGraph = new FlameGraph((name) => table.reveal(name));
  const box = byId("search");
  const search = () => {
    const matches = matcher(box.value);
    table.find(matches);
    showRanks(matches);
    showSlowest(matches);
    flameGraph.find(matches);
  };
  box.addEventListener("input", search);
  byId("slowest-kind").addEventListener("change", search);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === box) return;
    event.preventDefault();
    box.focus();
  });
  search();
}

start();
