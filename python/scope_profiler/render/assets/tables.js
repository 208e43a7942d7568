// Sorts every table. A tree's rows stay under their callers, and can be searched and folded.
"use strict";

// A plain table is a tree of one level.
function readTree(table) {
  const callers = [{ children: [] }];
  const nodes = [...table.tBodies[0].rows].map((row, index) => {
    const level = Number(row.getAttribute("aria-level") ?? 1);
    const node = { row, index, parent: callers[level - 1], children: [], isFolded: false };
    node.parent.children.push(node);
    callers[level] = node;
    return node;
  });
  return { top: callers[0], nodes };
}

// What was not measured comes last, either way.
function comparing(column, isText, sign) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  return (a, b) => {
    const [first, second] = [a.row.cells[column], b.row.cells[column]];
    const [x, y] = [first.dataset.value, second.dataset.value];
    if (x !== undefined && y !== undefined) return sign * (x - y);
    if (isText) return sign * collator.compare(first.textContent, second.textContent);
    return (x === undefined) - (y === undefined);
  };
}

function makeSortable(table, { top }) {
  const headings = [...table.tHead.rows[0].cells];
  const place = (node, compare) => {
    for (const child of node.children.sort((a, b) => compare(a, b) || a.index - b.index)) {
      table.tBodies[0].append(child.row);
      place(child, compare);
    }
  };
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const isText = heading.classList.contains("text");
    const turns = isText ? ["ascending", "descending"] : ["descending", "ascending"];
    const order = turns[turns.indexOf(heading.getAttribute("aria-sort")) + 1];
    for (const other of headings) other.removeAttribute("aria-sort");
    if (order) heading.setAttribute("aria-sort", order);
    place(top, order ? comparing(column, isText, order === "ascending" ? 1 : -1) : () => 0);
  }));
}

class CallTree {
  constructor(table, { top, nodes }) {
    Object.assign(this, { table, top, nodes, tabStop: nodes[0].row });
    this.nodeOf = new Map(nodes.map((node) => [node.row, node]));
    this.controls = table.closest(".table").querySelector(".controls");
    this.input = this.controls.querySelector("input");
    for (const { row } of nodes) row.tabIndex = row === this.tabStop ? 0 : -1;
    this.listen();
    this.search();
  }

  listen() {
    const body = this.table.tBodies[0];
    this.input.addEventListener("input", () => this.search());
    this.controls.addEventListener("click", ({ target }) => {
      if (!target.dataset.fold) return;
      for (const node of this.nodes) {
        node.isFolded = target.dataset.fold === "true" && node.parent !== this.top;
      }
      this.show();
    });
    body.addEventListener("click", ({ target }) => {
      const node = this.nodeOf.get(target.closest(".name")?.parentElement);
      if (node) this.fold(node, !node.isFolded);
    });
    body.addEventListener("focusin", ({ target }) => this.setTabStop(target));
    body.addEventListener("keydown", (event) => this.onKey(event));
    document.addEventListener("evidence", ({ detail }) => this.reveal(detail.region));
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input, select")) return;
      event.preventDefault();
      this.input.focus();
    });
  }

  setTabStop(row) {
    this.tabStop.tabIndex = -1;
    this.tabStop = row;
    row.tabIndex = 0;
  }

  fold(node, isFolded) {
    node.isFolded = isFolded;
    this.show();
  }

  // Marks the matches, unfolds their callers, and returns them.
  mark(isMatch, hidesOthers) {
    for (const node of this.nodes) node.isWanted = !hidesOthers;
    const matches = this.nodes.filter((node) => node.row.classList.toggle("marked", isMatch(node.row)));
    for (const match of matches) {
      match.isWanted = true;
      for (let node = match.parent; node; node = node.parent) {
        Object.assign(node, { isWanted: true, isFolded: false });
      }
    }
    this.show();
    return matches;
  }

  search() {
    const words = this.input.value.trim().toLowerCase();
    const isMatch = (row) => words !== "" && row.cells[0].textContent.toLowerCase().includes(words);
    const { length } = this.mark(isMatch, words !== "");
    const all = `${this.nodes.length.toLocaleString("en")} path${this.nodes.length === 1 ? "" : "s"}`;
    this.controls.querySelector("output").value = words ? `${length} of ${all}` : all;
  }

  reveal(region) {
    this.input.value = "";
    this.search();
    const [first] = this.mark((row) => row.dataset.region === String(region), false);
    if (!first) return;
    this.setTabStop(first.row);
    const box = this.table.parentElement;
    box.scrollTop = first.row.offsetTop - box.clientHeight / 3;
  }

  // Callers come before their callees in `nodes`, however the rows are sorted.
  show() {
    for (const node of this.nodes) {
      const { row, parent } = node;
      row.hidden = !node.isWanted || Boolean(parent.isFolded || parent.row?.hidden);
      if (node.children.length) row.setAttribute("aria-expanded", !node.isFolded);
    }
    const firstShown = this.nodes.find(({ row }) => !row.hidden);
    if (this.tabStop.hidden && firstShown) this.setTabStop(firstShown.row);
  }

  onKey(event) {
    const node = this.nodeOf.get(event.target);
    const rows = [...this.table.tBodies[0].rows].filter((row) => !row.hidden);
    const step = (by) => rows[rows.indexOf(node.row) + by]?.focus();
    const isOpen = node.children.length > 0 && !node.isFolded;
    const action = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      Home: () => rows[0].focus(),
      End: () => rows.at(-1).focus(),
      ArrowRight: () => (isOpen ? step(1) : this.fold(node, false)),
      ArrowLeft: () => (isOpen ? this.fold(node, true) : node.parent.row?.focus()),
      Enter: () => this.fold(node, !node.isFolded),
    }[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }
}

for (const table of document.querySelectorAll("table.sortable")) {
  const tree = readTree(table);
  makeSortable(table, tree);
  if (table.matches("[role=treegrid]")) new CallTree(table, tree);
}
