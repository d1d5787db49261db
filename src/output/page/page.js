// The heading and the short lists, and what ties the parts together.

// The search box reaches those that are further down.
const MOST_LISTED = 200;

function showOutline() {
  document.title = `uprobe-count: ${report.title}`;
  byId("title").textContent = byId("title").title = report.title;
  const lowerBound = report.rows.some((row) => row.calls.mark);
  const facts = [
    `${lowerBound ? "at least " : ""}${plural(report.calls, "call")} in ${duration(report.elapsed)}`,
    report.ranks > 1 && plural(report.ranks, "rank"),
    report.where && `where ${report.where}`,
    report.unfinished && "only what never ended",
    report.since !== null && `from ${duration(report.since)}`,
    report.until !== null && `until ${duration(report.until)}`,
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

function rangeBar({ min, mean, max }) {
  const percent = (amount) => `${100 * amount / (+max || 1)}%`;
  return element("div", { class: "range", title: "From the least to the most, and the mean" },
                 element("span", { style: `right: 0; width: ${percent(max - min)}` }),
                 element("span", { class: "mean", style: `right: ${percent(max - mean)}` }));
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
    element("td", { class: "range-column" }, isKnown ? rangeBar(spread) : ""));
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
                 element("td", { class: "began" }, `${(call.at / 1e9).toFixed(6)} s`),
                 element("td", { class: "thread" }, thread),
                 element("td", { class: "text" }, call.call,
                         call.caller ? element("small", {}, ` from ${call.caller}`) : ""));
}

function showSlowest(matches) {
  byId("slowest").hidden = report.slowest.length === 0;
  showList("slowest", report.slowest.filter((call) => matches(call.name)), slowRow);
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
  const table = new FunctionTable(showDetail);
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
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === box) return;
    event.preventDefault();
    box.focus();
  });
  search();
}

start();
