// Steers the timeline, by pointer and by keyboard.
"use strict";

class Timeline {
  constructor(element, data) {
    Object.assign(this, { element, data, canvas: element.querySelector("canvas") });
    this.state = { from: data.span[0], to: data.span[1], region: null, ranks: new Set() };
    this.painter = new TimelinePainter(this.canvas, data, this.state);
    this.listenToPointer();
    this.listenToControls();
    this.choose(element.querySelector("select")?.value);
  }

  choose(view = "innermost") {
    const rows = timelineRows(this.data, view);
    Object.assign(this.state, { rows, isStack: view !== "innermost", cursor: -1 });
    this.show();
  }

  show() {
    const { element, state: { from, to, rows, cursor, region } } = this;
    this.painter.paint();
    const [first, last] = [from, to].map((time) => formatTime(time, (to - from) / 100, to));
    element.querySelector(".window").value = `${first} to ${last}`;
    const row = rows[cursor];
    const facts = row && describeRow(row, from, to, this.data.names).join(", ");
    element.querySelector(".readout").value = row ? `${row.track.label}: ${facts}` : "";
    for (const button of element.querySelectorAll(".legend button")) {
      button.setAttribute("aria-pressed", button.dataset.region === String(region));
    }
  }

  // Keeps within the run, and no narrower than the data can tell.
  setWindow(from, to) {
    const { span: [start, end], bins } = this.data;
    const narrowest = bins ? (8 * (end - start)) / bins : 100;
    const length = Math.min(Math.max(to - from, narrowest), end - start);
    this.state.from = Math.min(Math.max((from + to - length) / 2, start), end - length);
    this.state.to = this.state.from + length;
    this.show();
  }

  zoom(factor, around = (this.state.from + this.state.to) / 2) {
    this.setWindow(...[this.state.from, this.state.to].map((time) => around + (time - around) * factor));
  }

  pan(windows) {
    const by = (this.state.to - this.state.from) * windows;
    this.setWindow(this.state.from + by, this.state.to + by);
  }

  moveCursor(by) {
    this.state.cursor = Math.min(Math.max(this.state.cursor + by, 0), this.state.rows.length - 1);
    this.show();
  }

  reset() {
    Object.assign(this.state, { region: null, ranks: new Set(), cursor: -1 });
    this.setWindow(...this.data.span);
  }

  action(key) {
    return {
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      ArrowLeft: () => this.pan(-0.25),
      ArrowRight: () => this.pan(0.25),
      ArrowUp: () => this.moveCursor(-1),
      ArrowDown: () => this.moveCursor(1),
      0: () => this.reset(),
      Escape: () => this.reset(),
    }[key];
  }

  listenToControls() {
    const { element, canvas, state } = this;
    element.addEventListener("change", ({ target }) => this.choose(target.value));
    element.addEventListener("click", ({ target }) => {
      const { key, region } = target.closest("button")?.dataset ?? {};
      if (key) this.action(key)();
      if (!region) return;
      state.region = state.region === Number(region) ? null : Number(region);
      this.show();
    });
    canvas.addEventListener("keydown", (event) => {
      if (!this.action(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.action(event.key)();
    });
    document.addEventListener("theme", () => this.show());
    document.addEventListener("evidence", ({ detail }) => {
      Object.assign(state, { region: detail.region, ranks: new Set(detail.ranks) });
      this.show();
    });
    addEventListener("resize", () => this.show());
  }

  describePoint(x, y) {
    const { painter } = this;
    const row = painter.rowAt(y);
    if (!row || x < painter.left) return "";
    const [from, to] = [painter.timeAt(x), painter.timeAt(x + 1)];
    const place = `${row.track.label} at ${formatTime(from, to - from)}`;
    return [place, ...describeRow(row, from, to, this.data.names)].join("\n");
  }

  listenToPointer() {
    const { canvas, painter } = this;
    const brush = this.element.querySelector(".brush");
    let anchor = null;
    const dragged = (x) => [Math.min(anchor, x), Math.max(anchor, x)];
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      anchor = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      showTooltip(this.describePoint(event.offsetX, event.offsetY), event);
      brush.hidden = anchor === null;
      const [left, right] = dragged(event.offsetX);
      Object.assign(brush.style, { left: `${left}px`, width: `${right - left}px` });
    });
    canvas.addEventListener("pointerup", (event) => {
      const [left, right] = dragged(event.offsetX);
      if (anchor !== null && right - left > 3) this.setWindow(painter.timeAt(left), painter.timeAt(right));
    });
    canvas.addEventListener("lostpointercapture", () => {
      anchor = null;
      brush.hidden = true;
    });
    canvas.addEventListener("pointerleave", () => showTooltip());
    canvas.addEventListener("dblclick", () => this.reset());
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.25 : 0.8, painter.timeAt(event.offsetX));
    }, { passive: false });
  }
}

for (const element of document.querySelectorAll(".timeline")) {
  load(element, async () => new Timeline(element, JSON.parse(await unpack(element.querySelector("script")))));
}
