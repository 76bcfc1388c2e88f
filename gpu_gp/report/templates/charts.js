"use strict";
// Figures as plain SVG. Their colours are CSS classes, so they follow the page's theme, and they
// take no gestures, so a swipe scrolls the page.
const element = (id) => document.getElementById(id);
const CHARACTER = 6.6; // pixels

function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

// An axis's `at(value)`, from 0 to 1, and its `ticks`: pairs of a value and its text.
function scaleOf(axis, values, cells) {
  const count = axis.names?.length ?? cells;
  if (count) {
    const ticks = (axis.names ?? []).map((name, at) => [at, name]);
    return { at: (value) => (value + 0.5) / count, ticks, count };
  }
  const warp = axis.log ? Math.log10 : (value) => value;
  const known = (axis.range ?? [...values, axis.zero ? 0 : null]).filter((x) => x !== null);
  const warped = known.map(warp).filter(Number.isFinite);
  let [low, high] = [Math.min, Math.max].map((pick) => warped.reduce((a, b) => pick(a, b), warped[0] ?? 0));
  if (low === high) high += Math.abs(high) || 1;
  const rough = 10 ** Math.floor(Math.log10((high - low) / 5));
  let step = [1, 2, 5, 10].map((x) => x * rough).find((x) => (high - low) / x <= 5.5);
  if (axis.log || known.every(Number.isInteger) && !axis.percent) step = Math.ceil(step);
  const ticks = [];
  for (let at = Math.ceil(low / step); at * step <= high + step / 1e6 && ticks.length < 9; at++) {
    const value = Number((axis.log ? 10 ** (at * step) : at * step).toPrecision(12));
    const isPlain = !value || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
    const text = isPlain ? String(value) : value.toExponential();
    ticks.push([value, axis.percent ? `${Math.round(100 * value)}%` : text]);
  }
  const margin = axis.range && !axis.percent ? 0 : (high - low) / 40;
  return { at: (value) => (warp(value) - low + margin) / (high - low + 2 * margin), ticks };
}

function draw(id, figure, marked = null) {
  const box = element(id);
  box.figure = figure;
  box.replaceChildren();
  const { series, height } = figure;
  const width = box.clientWidth;
  const svg = add(box, "svg", { width, height, role: "img" });
  const grid = series.find((each) => each.z)?.z;
  const across = scaleOf(figure.x, series.flatMap((each) => each.x ?? []), grid?.[0].length);
  const heights = series.flatMap((each) => [...(each.y ?? []), ...(each.low ?? [])]);
  const up = scaleOf(figure.y, heights, grid?.length);
  const longest = Math.max(0, ...up.ticks.map(([, text]) => text.length));
  const left = Math.min(width / 2, 8 + CHARACTER * longest + (figure.y.title ? 18 : 0));
  const [right, top, bottom] = [width - 14, 6, height - (figure.x.title ? 40 : 4)];
  const x = (value) => left + (right - left) * across.at(value);
  const y = (value) => top + (bottom - top) * (up.count ? up.at(value) : 1 - up.at(value));

  const every = (scale, room, size) => Math.ceil((scale.count ? scale.ticks.length * size : 1) / room);
  const widest = CHARACTER * Math.max(0, ...across.ticks.map(([, text]) => text.length));
  across.ticks.forEach(([value, text], at) => {
    if (!across.count) add(svg, "path", { class: "grid", d: `M${x(value)} ${top}V${bottom}` });
    if (at % every(across, right - left, widest)) return;
    add(svg, "text", { class: "xtick", x: x(value), y: bottom + 12 }, text);
  });
  up.ticks.forEach(([value, text], at) => {
    if (!up.count) add(svg, "path", { class: "grid", d: `M${left} ${y(value)}H${right}` });
    if (at % every(up, bottom - top, 12)) return;
    add(svg, "text", { class: "ytick", x: left - 5, y: y(value) }, text);
  });
  add(svg, "text", { class: "xtitle", x: (left + right) / 2, y: height - 9 }, figure.x.title);
  add(svg, "text", { transform: `translate(8 ${(top + bottom) / 2}) rotate(-90)` }, figure.y.title);

  const area = { x: left, y: top, width: right - left, height: bottom - top };
  const plot = add(svg, "svg", { ...area, viewBox: Object.values(area).join(" ") });
  const cell = [area.width / across.count, area.height / up.count];
  for (const each of series) {
    const group = add(plot, "g", { class: `${each.kind} ${each.colour}` });
    (each.z ? drawCells : drawPoints)(group, each, x, y, cell);
  }
  if (marked !== null) add(plot, "path", { class: "marked", d: `M${x(marked)} ${top}V${bottom}` });
  const named = series.filter((each) => each.name);
  for (const { name, colour } of named.length > 1 ? named : []) {
    box.append(Object.assign(document.createElement("span"), { className: `key ${colour}`, textContent: name }));
  }
}

function drawPoints(group, series, x, y, [, rowHeight]) {
  const placed = (values) =>
    series.x.map((value, at) => [x(value), y(values[at] ?? NaN), at]).filter(([, down]) => Math.abs(down) < 1e6);
  const points = placed(series.y);
  const stepped = (some) => some.flatMap(([a, b], at) => [[a, some[at - 1]?.[1] ?? b], [a, b]]);
  const through = (some) => add(group, "polyline", { points: some.map(([a, b]) => `${a},${b}`).join(" ") });
  if (series.kind === "line") through(points);
  if (series.kind === "steps") through(stepped(points));
  if (series.kind === "band") through([...stepped(points), ...stepped(placed(series.low)).reverse()]);
  for (const [a, b, at] of points) {
    let mark = null;
    if (series.kind === "bars") {
      mark = add(group, "rect", { x: x(0), y: b - 0.4 * rowHeight, width: a - x(0), height: 0.8 * rowHeight });
    } else if (series.marks || series.kind === "points" || series.kind === "rings") {
      mark = add(group, "circle", { cx: a, cy: b, r: series.kind === "rings" ? 7 : 3 });
    }
    if (mark) add(mark, "title", {}, series.tips?.[at] || `${series.x[at]}, ${series.y[at]}`);
  }
}

function drawCells(group, series, x, y, [width, height]) {
  const most = series.most || Math.max(...series.z.map((row) => Math.max(...row))) || 1;
  add(group, "rect", { class: "ground", x: x(-0.5), y: y(-0.5), width: "100%", height: "100%" });
  series.z.forEach((row, down) =>
    [...row].forEach((value, along) => {
      const place = { x: x(along - 0.5), y: y(down - 0.5), width, height };
      if (Number(value)) add(group, "rect", { ...place, opacity: 0.1 + (0.7 * value) / most });
      if (series.counts) add(group, "text", { x: x(along), y: y(down) }, value);
    }),
  );
}

// Draws now, and again when the page's width changes. A phone's bars change only its height.
function keepDrawn(drawAll) {
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && drawAll());
  drawAll();
  document.body.dataset.ready = performance.now();
}
