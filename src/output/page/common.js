"use strict";
// What all parts of the page share. Text from the recording goes through `element` or
// `textContent`, and never through markup.

// A lower bound, or a time too short to tell from the probes' cost. It sorts and adds up as its
// value, and prints as its mark and the number that goes with that.
class Marked {
  constructor({ value, mark, shown }) {
    Object.assign(this, { value, mark: mark.replace(">=", "≥"), shown });
  }

  valueOf() {
    return this.value;
  }
}

const report = JSON.parse(document.getElementById("data").textContent,
                          (key, value) => (value?.mark ? new Marked(value) : value));
const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const countFormat = new Intl.NumberFormat("en-US");
const count = (number) => countFormat.format(number);
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function duration(nanoseconds) {
  if (nanoseconds < 999.5) return `${Math.round(nanoseconds)} ns`;
  for (const [unit, size] of [["µs", 1e3], ["ms", 1e6], ["s", 1e9]]) {
    if (nanoseconds / size < 999.5) return `${(nanoseconds / size).toPrecision(3)} ${unit}`;
  }
  return `${count(Math.round(nanoseconds / 1e9))} s`;
}

const marked = (number, format) => (number.mark ?? "") + format(number.shown ?? number);
const timeText = (time) => (time === undefined ? "–" : marked(time, duration));
const callsText = (calls) => marked(calls, (number) => plural(number, "call"));

// A histogram has four bins for each power of two, and one for each value below 8.
function binStart(bin) {
  return bin < 8 ? bin : (4 + (bin % 4)) * 2 ** (Math.floor(bin / 4) - 1);
}

// The bin of a duration, with a fraction for its place inside that bin.
function binOf(nanoseconds) {
  if (nanoseconds < 8) return nanoseconds;
  const shift = Math.floor(Math.log2(nanoseconds)) - 2;
  return shift * 4 + nanoseconds / 2 ** shift;
}

// Calls too short to measure share the bin before that of the resolution.
function binsOf(row) {
  const resolution = row.resolution ?? 0;
  const bins = [];
  for (let at = 0; at < row.bins.length; at += 2) {
    const [bin, calls] = row.bins.slice(at, at + 2);
    bins.push({ bin, calls, tooShort: binStart(bin + 1) <= resolution });
  }
  return bins;
}

const largest = (items, statistic) => items.reduce((most, item) => Math.max(most, statistic(item)), 0);

// Every word must occur in the name, in either case.
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (name) => words.every((word) => name.toLowerCase().includes(word));
}

