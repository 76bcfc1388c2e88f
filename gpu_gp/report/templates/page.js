const { figures, playback } = JSON.parse(element("data").textContent);
const slider = element("slider");
const CURVES = ["loss", "size"].filter((name) => name in figures);
const LEVEL = 40; // pixels
const PLAYING_TIME = 8000; // milliseconds, at most
let timer = null;

function drawTree({ nodes, width }) {
  const height = LEVEL * (1 + Math.max(...nodes.map(([, level]) => level)));
  const scale = Math.max(Math.min(1.2, element("tree").clientWidth / (width + 16)), 0.75);
  const size = { width: (width + 16) * scale, height: height * scale };
  const svg = add(element("tree"), "svg", { ...size, viewBox: `-8 ${-LEVEL / 2} ${width + 16} ${height}` });
  for (const [x, level, , ...children] of nodes) {
    for (const end of children) add(svg, "path", { d: `M${x} ${LEVEL * level}L${end} ${LEVEL * (level + 1)}` });
  }
  for (const [x, level, text, ...children] of nodes) {
    const kind = children.length ? "call" : "leaf";
    add(svg, "circle", { class: kind, cx: x, cy: LEVEL * level, r: children.length ? 13 : 9 });
    add(svg, "text", { class: kind, x, y: LEVEL * level }, text);
  }
}

function show() {
  const frame = playback.frames[slider.valueAsNumber];
  element("caption").textContent = frame.caption;
  element("text").textContent = frame.text;
  for (const name of CURVES) draw(name, figures[name], frame.generation);
  if (frame.answers) {
    const { series } = playback.answers;
    draw("answers", { ...playback.answers, series: series.with(-1, { ...series.at(-1), ...frame.answers }) });
  }
  element("tree").replaceChildren();
  if (frame.tree) drawTree(frame.tree);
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

function sortSeeds(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const each of heading.parentNode.cells) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = element("seeds").tBodies[0];
  const order = ({ dataset: a, textContent }, b) =>
    "value" in a ? Number(a.value) - Number(b.dataset.value) : textContent.localeCompare(b.textContent);
  const cell = (row) => row.cells[heading.cellIndex];
  body.append(...[...body.rows].sort((a, b) => sign * order(cell(a), cell(b))));
}

for (const heading of document.querySelectorAll("#seeds th")) {
  heading.tabIndex = 0;
  heading.onclick = () => sortSeeds(heading);
  heading.onkeydown = (event) => event.key === "Enter" && sortSeeds(heading);
}
element("play").onclick = () => (timer ? pause() : play());
slider.oninput = () => {
  pause();
  show();
};
keepDrawn(() => {
  for (const name in figures) if (!CURVES.includes(name)) draw(name, figures[name]);
  if (playback.test) draw("test", playback.test);
  show();
});
