// The flame graph, callers above callees. It is drawn on a canvas, and only frames that are wide
// enough to see are visited.

const FRAME_HEIGHT = 20;
const LEAST_FRAME_WIDTH = 1;
// Browsers refuse a taller canvas. A click on the last frame shows what lies below it.
const MOST_LEVELS = 250;

function readTree() {
  const nodes = [{ name: "all", depth: 0, calls: 0, total: null, self: 0, children: [] }];
  const chain = [nodes[0]];
  for (let at = 0; at < report.tree.length; at += 5) {
    const [name, depth, calls, total, self] = report.tree.slice(at, at + 5);
    const node = { name: report.treeNames[name], depth: depth + 1, calls, total, self,
                   parent: chain[depth], children: [] };
    node.parent.children.push(node);
    chain[node.depth] = node;
    nodes.push(node);
  }
  return nodes;
}

// One frame for those that are too narrow to draw. A gap would pass for the caller's own time.
function restOf(parent, children) {
  const sum = (key) => children.reduce((total, child) => total + child[key], 0);
  return { name: `${count(children.length)} smaller`, isRest: true, parent, children,
           calls: sum("calls"), weight: sum("weight"), total: null };
}

function frameColour(name) {
  let hash = 0;
  for (const character of name) hash = (Math.imul(hash, 31) + character.codePointAt(0)) >>> 0;
  return `hsl(${12 + hash % 38} 88% ${66 + (hash >>> 8) % 10}%)`;
}

class FlameGraph {
  constructor(onChoice) {
    this.canvas = byId("flame-canvas");
    this.nodes = readTree();
    this.focus = this.nodes[0];
    this.matches = null;
    byId("flame").hidden = this.nodes.length === 1;
    byId("flame-hint").textContent = "of the probed functions; click a frame to zoom";

    const weight = byId("flame-weight");
    weight.disabled = !this.nodes.some((node) => node.total > 0);
    weight.value = weight.disabled ? "calls" : "time";
    weight.addEventListener("change", () => this.weigh(weight.value));
    this.canvas.addEventListener("mousemove", (event) => this.describe(this.nodeAt(event)));
    this.canvas.addEventListener("mouseleave", () => this.describe(null));
    this.canvas.addEventListener("click", (event) => {
      this.focus = this.nodeAt(event) ?? this.focus;
      this.draw();
      onChoice(this.focus.name);
    });
    window.addEventListener("resize", () => this.draw());
    this.weigh(weight.value);
  }

  // A caller that was not always timed is at least as wide as its callees.
  weigh(measure) {
    this.byTime = measure === "time";
    for (let at = this.nodes.length - 1; at >= 0; at--) {
      const node = this.nodes[at];
      const inside = node.children.reduce((sum, child) => sum + child.weight, 0);
      node.weight = this.byTime ? Math.max(node.total, inside) : node.calls + inside;
    }
    if (this.focus.weight === 0 || this.focus.isRest) this.focus = this.nodes[0];
    this.draw();
  }

  find(matches) {
    this.matches = matches;
    this.draw();
  }

  layOut(width) {
    const callers = [];
    for (let node = this.focus.parent; node; node = node.parent) callers.push(node);
    callers.reverse().splice(1, callers.length - MOST_LEVELS / 10);
    const frames = callers.map((node, level) => ({ node, level, x: 0, width, isCaller: true }));
    const scale = width / (this.focus.weight || 1);
    const waiting = [{ node: this.focus, level: callers.length, x: 0, width }];
    for (let frame; (frame = waiting.pop());) {
      frames.push(frame);
      if (frame.level + 1 === MOST_LEVELS) continue;
      let { x } = frame;
      const isWide = (node) => node.weight * scale >= LEAST_FRAME_WIDTH;
      const { children } = frame.node;
      for (const node of children.filter(isWide)) {
        waiting.push({ node, level: frame.level + 1, x, width: node.weight * scale });
        x += node.weight * scale;
      }
      const rest = restOf(frame.node, children.filter((node) => !isWide(node)));
      if (isWide(rest)) frames.push({ node: rest, level: frame.level + 1, x, width: rest.weight * scale });
    }
    return frames;
  }

  draw() {
    const width = this.canvas.clientWidth;
    this.frames = this.layOut(width);
    const height = (largest(this.frames, (frame) => frame.level) + 1) * FRAME_HEIGHT;
    const density = Math.min(window.devicePixelRatio, 2);
    this.canvas.style.height = `${height}px`;
    this.canvas.width = width * density;
    this.canvas.height = height * density;
    const pen = this.canvas.getContext("2d");
    pen.scale(density, density);
    pen.font = `12px ${getComputedStyle(document.body).getPropertyValue("--code")}`;
    pen.textBaseline = "middle";
    const letterWidth = pen.measureText("m").width;
    for (const frame of this.frames) this.drawFrame(pen, frame, letterWidth);
    this.describe(null);
  }

  drawFrame(pen, { node, level, x, width, isCaller }, letterWidth) {
    const muted = isCaller || node.isRest || !node.parent ||
                  (this.matches && !this.matches(node.name));
    const y = level * FRAME_HEIGHT;
    pen.fillStyle = muted ? "#cfd4dc" : frameColour(node.name);
    pen.fillRect(x, y, width > 3 ? width - 1 : width, FRAME_HEIGHT - 1);
    const room = Math.floor((width - 8) / letterWidth);
    if (room < 3) return;
    pen.fillStyle = "#1c2330";
    const label = node.name.length > room ? `${node.name.slice(0, room - 1)}…` : node.name;
    pen.fillText(label, x + 4, y + FRAME_HEIGHT / 2, width - 6);
  }

  nodeAt({ offsetX, offsetY }) {
    const level = Math.floor(offsetY / FRAME_HEIGHT);
    return this.frames.find((frame) => frame.level === level && offsetX >= frame.x &&
                                       offsetX < frame.x + frame.width)?.node;
  }

  describe(pointed) {
    const node = pointed ?? this.focus;
    const facts = [`${(100 * node.weight / (this.nodes[0].weight || 1)).toFixed(1)}%`];
    // The root and the rest are sums, which are lower bounds if any of their parts is.
    const parts = node.parent ? node.children : this.nodes;
    const ofSum = () => (parts.some((part) => part.calls.mark) ? "≥" : "");
    if (!node.parent) facts.push(ofSum() + (this.byTime ? timeText : callsText)(node.weight));
    if (node.parent) facts.push((node.isRest ? ofSum() : "") + callsText(node.calls));
    if (node.total !== null) {
      facts.push(`total ${timeText(node.total)}`, `self ${timeText(node.self)}`);
    }
    byId("flame-status").textContent = `${facts.join(" · ")} · ${node.name}`;
  }
}

