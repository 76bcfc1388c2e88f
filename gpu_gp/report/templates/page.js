"use strict";
const element = (id) => document.getElementById(id);
const { figures, playback } = JSON.parse(element("data").textContent);
const config = { responsive: true, displayModeBar: false, showTips: false };
const slider = element("slider");
const LEVEL = 40; // pixels
const PLAYING_TIME = 8000; // milliseconds, at most
let timer = null;

function drawTree({ nodes, width }) {
  const edges = nodes.flatMap((node) => node.children.map((x) => [node, x]));
  const trace = (chosen, style) => ({
    x: chosen.map((node) => node.x),
    y: chosen.map((node) => node.level),
    text: chosen.map((node) => node.text),
    ...style,
  });
  const room = element("canvas").clientWidth;
  const scale = Math.max(Math.min(1, room / width), 0.75);
  const margin = Math.max(0, (room / 1.6 - width) / 2) + 8;
  const levels = Math.max(...nodes.map((node) => node.level));
  const data = [
    {
      x: edges.flatMap(([node, x]) => [node.x, x, null]),
      y: edges.flatMap(([node]) => [node.level, node.level + 1, null]),
      mode: "lines",
      line: { color: "#b6c2d2", width: 1 },
    },
    trace(nodes.filter((node) => node.children.length), {
      mode: "markers+text",
      marker: { size: 27 * scale, color: "#dbeafe" },
    }),
    trace(nodes.filter((node) => !node.children.length), {
      mode: "markers+text",
      marker: { size: 19 * scale, color: "#ffffff" },
      textfont: { color: "#9a3412" },
    }),
  ];
  const layout = {
    width: Math.max(room, width * scale),
    height: LEVEL * (levels + 1),
    margin: { l: 0, r: 0, t: 0, b: 0 },
    font: { family: "system-ui, sans-serif", size: 12 * scale, color: "#1e3a8a" },
    showlegend: false,
    xaxis: { visible: false, range: [-margin, width + margin] },
    yaxis: { visible: false, range: [levels + 0.5, -0.5] },
  };
  return Plotly.react("tree", data, layout, { staticPlot: true });
}

function show() {
  const frame = playback.frames[slider.valueAsNumber];
  element("caption").textContent = frame.caption;
  element("text").textContent = frame.text;
  const x = frame.generation;
  const line = { color: "#0f172a", width: 1, dash: "dot" };
  const shapes = [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }];
  const drawn = ["loss", "size"].map((name) =>
    Plotly.react(name, figures[name].data, { ...figures[name].layout, shapes }, config),
  );
  if (frame.answers) {
    const { data, layout } = playback.answers;
    const traces = [...data.slice(0, -1), { ...data.at(-1), ...frame.answers }];
    drawn.push(Plotly.react("answers", traces, layout, config));
  }
  return Promise.all(frame.tree ? [...drawn, drawTree(frame.tree)] : drawn);
}

function pause() {
  clearInterval(timer);
  timer = null;
  element("play").textContent = "Play";
}

function play() {
  if (slider.value === slider.max) slider.value = 0;
  element("play").textContent = "Pause";
  show();
  timer = setInterval(() => {
    slider.stepUp();
    if (slider.value === slider.max) pause();
    show();
  }, Math.min(500, PLAYING_TIME / playback.frames.length));
}

element("play").onclick = () => (timer ? pause() : play());
slider.oninput = () => {
  pause();
  show();
};
const still = Object.entries(figures).filter(([name]) => name !== "loss" && name !== "size");
const drawn = still.map(([name, { data, layout }]) => Plotly.newPlot(name, data, layout, config));
Promise.all([...drawn, show()]).then(() => (document.body.dataset.ready = performance.now()));
