"use strict";
// Whatever comes from the server goes into the page as a text node, and never as markup.

const PERIOD_MS = 1000, KEPT_MS = 300000, MOST_SERIES = 8;
const COLOURS = ["#2a7de1", "#e08a1e", "#1fa774", "#9560e8", "#dd4f7c", "#16a6bd", "#94972a", "#8592a3"];
const BOX = {width: 156, height: 58, across: 200, down: 72};
const byId = id => document.getElementById(id);
const samples = []; // {at, rate, lag, latency}, each a Map from a series' name to its value
let lines = [], chosen = null;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("graph").namespaceURI, tag), attributes, children);

function scaled(number, step, units) {
  let unit = 0;
  for (; number >= step && unit + 1 < units.length; unit++) number /= step;
  return Number(number.toPrecision(3)) + units[unit];
}
const count = number => scaled(number, 1000, ["", "k", "M", "G"]);
const bytes = number => scaled(number, 1024, [" B", " KiB", " MiB", " GiB"]);
const duration = ns => scaled(ns, 1000, [" ns", " µs", " ms", " s"]);
const cut = (text, most) => [...text].length > most ? [...text].slice(0, most - 1).join("") + "…" : text;
const withRole = (...roles) => lines.filter(line => roles.includes(line.role));
const isStuck = line => /stalled|down|dead|failing|no persister|holding/.test(line.state);

function showProcesses() {
  byId("processes").replaceChildren(...withRole("supervisor", "persister", "worker").map(line =>
    html("span", {class: isStuck(line) ? "bad" : ""}, line.name,
      html("small", {}, line.state === "running" && line.memory ? bytes(line.memory) : line.state))));
  byId("troubles").replaceChildren(...lines.filter(line => line.error || isStuck(line)).map(line =>
    html("li", {}, html("b", {}, `${line.role} ${line.name}`),
      [isStuck(line) && line.state, line.error].filter(Boolean).join(": "))));
}

function buildGraph() {
  const nodes = new Map(), edges = [];
  const node = (role, id, name, note, line) => {
    const key = `${role} ${id}`;
    if (!nodes.has(key)) nodes.set(key, {role, name, note, isBad: line && isStuck(line), sources: []});
    return nodes.get(key);
  };
  const join = (from, to, rate, isBad) => {
    to.sources.push(from);
    edges.push({from, to, rate, isBad});
  };
  const flow = line => line.rate === null ? `${count(line.position)} rows` : `${count(line.rate)}/s`;
  for (const line of withRole("table"))
    node("table", line.name, line.name, `${flow(line)} · ${bytes(line.memory)}`, line).rate = line.rate;
  for (const line of withRole("engine"))
    node("engine", line.name, line.name.slice(line.pipeline.length + 1),
      `${flow(line)} · ${line.rejected ? count(line.rejected) + " rejected" : bytes(line.memory)}`, line);
  const targets = line => (line.targets || "").split(",").filter(Boolean).map(name =>
    nodes.get(`engine ${line.pipeline}/${name}`) || nodes.get(`table ${name}`) ||
    node(line.role === "engine" ? "output" : "handler", `${line.name} ${name}`, name, line.pipeline));
  for (const line of withRole("engine"))
    for (const to of targets(line)) join(nodes.get(`engine ${line.name}`), to, line.rate);
  for (const line of withRole("subscriber")) {
    const ends = line.pipeline ? targets(line)
      : [node("subscriber", `${line.pid} ${line.name}`, line.name, `${count(line.lag)} behind`, line)];
    for (const to of ends) join(nodes.get(`table ${line.table}`), to, line.rate, isStuck(line));
  }
  const workers = new Set(withRole("worker").map(line => line.pid));
  for (const line of withRole("publisher").filter(line => line.pid && !workers.has(line.pid))) {
    const table = nodes.get(`table ${line.table}`);
    join(node("publisher", `${line.pid} ${line.name}`, line.name, `pid ${line.pid}`, line), table, table.rate);
  }
  return {nodes: [...nodes.values()], edges};
}

// A node stands one column after its last source, and as level with its sources as there is room for.
function place(nodes) {
  const columns = [];
  const columnOf = node => {
    if (node.column === undefined) {
      node.column = 0; // which also ends a cycle
      node.column = Math.max(-1, ...node.sources.map(columnOf)) + 1;
    }
    return node.column;
  };
  for (const node of nodes) (columns[columnOf(node)] ||= []).push(node);
  columns.filter(Boolean).forEach((column, index) => {
    const level = node => Math.min(...node.sources.map(source => source.row ?? Infinity), nodes.length);
    let next = 0;
    for (const node of column.sort((a, b) => level(a) - level(b))) {
      node.row = level(node) < nodes.length ? Math.max(next, level(node)) : next;
      next = node.row + 1;
      node.x = 2 + index * BOX.across;
      node.y = 2 + node.row * BOX.down;
    }
  });
}

function drawEdge({from, to, rate, isBad}) {
  const x = from.x + BOX.width, y = from.y + BOX.height / 2, endY = to.y + BOX.height / 2, middle = (x + to.x) / 2;
  return svg("path", {class: isBad ? "bad" : rate ? "flowing" : "",
    d: `M${x} ${y}C${middle} ${y} ${middle} ${endY} ${to.x - 1} ${endY}m-6 -4l6 4l-6 4`});
}

function drawNode(node) {
  const isTable = node.role === "table";
  const group = svg("g", {transform: `translate(${node.x} ${node.y})`,
    class: `${node.role} ${node.isBad ? "bad" : ""} ${isTable && node.name === chosen ? "chosen" : ""}`},
    svg("title", {}, node.name),
    svg("rect", {width: BOX.width, height: BOX.height, rx: isTable ? 4 : 14}),
    svg("text", {x: 12, y: 15, class: "role"}, node.role),
    svg("text", {x: 12, y: 32, class: "name"}, cut(node.name, 17)),
    svg("text", {x: 12, y: 49}, cut(node.note, 24)));
  if (isTable) group.addEventListener("pointerdown", () => location.hash = encodeURIComponent(node.name));
  return group;
}

function showGraph() {
  const {nodes, edges} = buildGraph();
  place(nodes);
  byId("graph").replaceChildren();
  fill(byId("graph"), {width: Math.max(0, ...nodes.map(node => node.x)) + BOX.width + 2,
    height: Math.max(0, ...nodes.map(node => node.y)) + BOX.height + 2},
    nodes.length ? [...edges.map(drawEdge), ...nodes.map(drawNode)] : [svg("text", {y: 30}, "There are no tables yet.")]);
}

function takeSample() {
  const series = (chosenLines, field) => new Map(chosenLines.filter(line => line[field] !== null).map(line =>
    [line.role === "table" ? line.name : `${line.table} → ${line.role === "log" ? "log" : line.name}`, line[field]]));
  samples.push({at: performance.now(), rate: series(withRole("table"), "rate"),
    lag: series(withRole("subscriber", "log"), "lag"), latency: series(withRole("subscriber"), "latency_ns")});
  while (samples[0].at < performance.now() - KEPT_MS) samples.shift();
}

// The series with the highest peaks are drawn.
function showChart(id, spell) {
  const peaks = new Map(), now = samples.at(-1).at;
  for (const sample of samples)
    for (const [name, value] of sample[id]) peaks.set(name, Math.max(value, peaks.get(name) || 0));
  const names = [...peaks.keys()].sort((a, b) => peaks.get(b) - peaks.get(a)).slice(0, MOST_SERIES).sort();
  const peak = Math.max(2, ...peaks.values()), power = 10 ** Math.floor(Math.log10(peak));
  const top = [1, 2, 4, 6, 8, 10].map(factor => factor * power).find(round => round >= peak);
  const chart = byId(id).querySelector("svg"), left = 48, right = chart.clientWidth - 4, bottom = 130;
  const span = Math.max(10000, now - samples[0].at);
  const x = at => right - (now - at) / span * (right - left), y = value => bottom - value / top * (bottom - 8);
  const trail = name => samples.map((sample, i) => !sample[id].has(name) ? "" :
    `${samples[i - 1]?.[id].has(name) ? "L" : "M"}${x(sample.at)} ${y(sample[id].get(name))}h0`).join("");
  chart.replaceChildren(
    ...[0, top / 2, top].flatMap(value => [svg("line", {x1: left, x2: right, y1: y(value), y2: y(value)}),
      svg("text", {x: left - 6, y: y(value) + 4, "text-anchor": "end"}, spell(value))]),
    svg("text", {x: left, y: bottom + 16}, `${Math.round(span / 1000)} s ago`),
    svg("text", {x: right, y: bottom + 16, "text-anchor": "end"}, "now"),
    ...names.map((name, i) => svg("path", {stroke: COLOURS[i], d: trail(name)})));
  const last = samples.at(-1)[id];
  byId(id).querySelector("p").replaceChildren(...names.map((name, i) => html("span", {},
    html("i", {style: `background: ${COLOURS[i]}`}), name, html("small", {}, last.has(name) ? spell(last.get(name)) : ""))),
    peaks.size > names.length ? `and ${peaks.size - names.length} more` : "");
}

async function get(path) {
  const response = await fetch(path, {signal: AbortSignal.timeout(5000)});
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

async function showRows() {
  const table = chosen, row = tag => cells => html("tr", {}, ...cells.map(cell => html(tag, {}, cell)));
  let note = table ?? "", shown = [];
  try {
    if (table !== null) {
      const {columns, rows} = JSON.parse(await get(`rows?table=${encodeURIComponent(table)}`));
      shown = [row("th")(columns), ...rows.reverse().map(row("td"))];
    }
  } catch (error) {
    note = error.message;
  }
  if (table !== chosen) return;
  byId("chosen").textContent = note;
  byId("rows").replaceChildren(...shown);
}

function showChoice() {
  const tables = withRole("table").map(line => line.name);
  chosen = tables.find(name => `#${encodeURIComponent(name)}` === location.hash) ?? tables[0] ?? null;
  showGraph();
  return showRows();
}

async function refresh() {
  const started = performance.now();
  try {
    lines = (await get("status")).split("\n").filter(Boolean).map(line => JSON.parse(line));
    takeSample();
    showProcesses();
    showChart("rate", count);
    showChart("lag", count);
    showChart("latency", duration);
    await showChoice();
    fill(byId("link"), {class: ""}, []).textContent = "live";
  } catch (error) {
    fill(byId("link"), {class: "bad"}, []).textContent = `no answer from the agent: ${error.message}`;
  }
  setTimeout(refresh, started + PERIOD_MS - performance.now());
}

addEventListener("hashchange", showChoice);
refresh();
