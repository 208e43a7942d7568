// Zooms the flame graph. The style sheet places each frame within --from and --span.
"use strict";

function readFrames(graph) {
  const callers = [];
  return [...graph.children].map((button) => {
    const [depth, start, share] = ["--depth", "--start", "--share"].map((name) =>
      Number(button.style.getPropertyValue(name)));
    callers[depth] = { button, depth, start, share, parent: callers[depth - 1] };
    return callers[depth];
  });
}

function isWithin(frame, outer) {
  while (frame && frame.depth > outer.depth) frame = frame.parent;
  return frame === outer;
}

function zoomFlame(graph, frames, chosen) {
  const span = chosen?.share || 1;
  const narrowest = (28 / graph.clientWidth) * span;
  graph.style.setProperty("--from", (chosen?.start ?? 0).toFixed(9));
  graph.style.setProperty("--span", span.toFixed(9));
  for (const frame of frames) {
    const isAbove = Boolean(chosen) && frame !== chosen && isWithin(chosen, frame);
    frame.button.classList.toggle("above", isAbove);
    frame.button.classList.toggle("narrow", frame.share < narrowest);
    frame.button.hidden = Boolean(chosen) && !isAbove && !isWithin(frame, chosen);
  }
}

function neighbourFrame(frames, frame, key) {
  const shown = frames.filter(({ button }) => !button.hidden);
  const level = shown.filter(({ depth }) => depth === frame.depth);
  return {
    ArrowUp: frame.parent,
    ArrowDown: shown.find(({ parent }) => parent === frame),
    ArrowLeft: level[level.indexOf(frame) - 1],
    ArrowRight: level[level.indexOf(frame) + 1],
  }[key];
}

function makeFlame(graph) {
  const section = graph.closest("section");
  const frames = readFrames(graph);
  const frameOf = new Map(frames.map((frame) => [frame.button, frame]));
  const describe = (button) => frameOf.has(button) && `${button.textContent}: ${button.dataset.facts}`;
  const setTabStop = (stop) => frames.forEach(({ button }) => (button.tabIndex = button === stop ? 0 : -1));
  const zoom = (frame) => zoomFlame(graph, frames, frame);

  setTabStop(frames[0].button);
  zoom();
  section.querySelector("[data-reset]").addEventListener("click", () => zoom());
  graph.addEventListener("click", ({ target }) => zoom(frameOf.get(target)));
  graph.addEventListener("pointermove", (event) => showTooltip(describe(event.target), event));
  graph.addEventListener("pointerleave", () => showTooltip());
  graph.addEventListener("focusin", ({ target }) => {
    setTabStop(target);
    section.querySelector(".readout").value = describe(target);
  });
  graph.addEventListener("keydown", (event) => {
    if (event.key === "Escape") zoom();
    if (!event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    neighbourFrame(frames, frameOf.get(event.target), event.key)?.button.focus();
  });
  document.addEventListener("evidence", ({ detail }) => {
    for (const { button } of frames) {
      button.classList.toggle("marked", button.dataset.region === String(detail.region));
    }
  });
}

document.querySelectorAll(".flame").forEach(makeFlame);
