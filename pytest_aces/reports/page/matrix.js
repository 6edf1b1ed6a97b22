// The heat map: a line for each test, a column for each candidate, and a panel beside it.

const GLYPHS = { ".": "·", F: "×", E: "E", T: "T", C: "C", s: "s", "-": "–" };
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const CELLS = {};

// Small cells show too many at once for each to be an element.
function stripes(marks) {
  const stops = [...marks.join("").matchAll(/(.)\1*/g)].map(({ 0: run, index }) =>
    `var(--${report.outcomes[run[0]]}) 0 calc(${index + run.length} * var(--cell))`);
  return `linear-gradient(to right, ${stops})`;
}

class HeatMap {
  constructor(target) {
    this.target = target;
    this.settings = { verdict: "", name: "", grouped: false, compact: false };
    this.panel = html("aside", { "aria-live": "polite", tabindex: -1,
      onkeydown: ({ key }) => key === "Escape" && this.grid.focus() });
    this.cursor = html("div", { class: "cursor" });
    this.grid = html("div", {
      class: "grid",
      role: "grid",
      tabindex: 0,
      "aria-label": "Outcomes. The arrow keys choose a cell, and Enter goes to its details.",
      onkeydown: (event) => this.move(event),
    });
    this.element = section("Matrix",
      this.controls(), html("div", { class: "split" }, this.grid, this.panel), this.legend());
    this.draw();
  }

  controls() {
    const set = (name, property) => (event) => {
      this.settings[name] = event.target[property];
      this.draw();
    };
    const toggle = (name, label) =>
      html("label", {}, html("input", { type: "checkbox", onchange: set(name, "checked") }), label);
    const verdicts = [...groupBy(this.target.tests, (test) => test.kind)];
    return html("div", { class: "controls" },
      html("input", { type: "search", placeholder: "Test name", "aria-label": "Test name",
        oninput: set("name", "value") }),
      html("select", { "aria-label": "Verdict", onchange: set("verdict", "value") },
        html("option", { value: "" }, "All tests"),
        verdicts.map(([word, tests]) =>
          html("option", { value: word }, `${word} (${tests.length})`))),
      toggle("grouped", "One column for each group"),
      toggle("compact", "Small cells"));
  }

  legend() {
    const used = new Set(this.target.candidates.flatMap((candidate) => [...candidate.marks]));
    const marks = Object.keys(GLYPHS).filter((mark) => used.has(mark));
    return html("p", { class: "legend" },
      marks.map((mark) => html("span", {}, this.cell(mark), report.outcomes[mark])),
      html("div", {}, "Each column is a candidate, the best first. Each line is a test: first the ",
        term("anchor", "anchors"), ", then the others by ", term("weight"), "."));
  }

  draw() {
    const { tests, candidates } = this.target;
    const { verdict, name, grouped, compact } = this.settings;
    const groups = groupBy(candidates, (candidate) => (grouped ? candidate.group : candidate));
    this.columns = [...groups.values()].map((group) => ({
      candidate: group.find((candidate) => candidate.name === "current") ?? group[0],
      others: group.length - 1,
    }));
    this.lines = tests
      .map((test, index) => ({ test, index }))
      .filter(({ test }) => !verdict || test.kind === verdict)
      .filter(({ test }) => test.id.toLowerCase().includes(name.toLowerCase()))
      .sort((a, b) => b.test.anchor - a.test.anchor || b.test.weight - a.test.weight);

    // A hundred thousand cells would stall the page, so only lines near the window get theirs.
    this.watcher?.disconnect();
    this.watcher = new IntersectionObserver((entries) => {
      for (const { target: node, isIntersecting } of entries) {
        const row = node.getAttribute("aria-rowindex") - 2;
        if (isIntersecting) this.fillLine(row);
        else this.lines[row].cells.replaceChildren();
      }
    }, { root: this.grid, rootMargin: "100px" });

    const heaviest = Math.max(...tests.map((test) => test.weight)) || 1;
    const lines = this.lines.map((line, row) => this.line(line, row, heaviest));
    this.grid.classList.toggle("compact", compact);
    this.grid.style.setProperty("--columns", this.columns.length);
    this.grid.replaceChildren(this.header(), ...lines);
    this.grid.scrollTo(0, 0);
    lines.forEach((node) => this.watcher.observe(node));
    this.chosen = null;
    this.panel.replaceChildren(
      html("p", { class: "quiet" }, lines.length ? "Choose a cell." : "No test matches."));
  }

  header() {
    return html("div", { class: "line header", role: "row" },
      html("div", { class: "label", role: "columnheader" },
        html("span", { class: "name" }, "test"),
        html("span", {}, "verdict"), term("weight")),
      html("div", { class: "cells" }, this.columns.map(({ candidate, others }) =>
        html("button", {
          role: "columnheader",
          class: candidate.name === "current" && "current",
          tabindex: -1,
          title: candidate.name,
          onclick: () => this.showCandidate(candidate),
        }, `${candidate.rank} ${clipped(candidate.name, 12)}${others ? ` +${others}` : ""}`))));
  }

  line(line, row, heaviest) {
    const { test } = line;
    const weight = html("span", { class: "weight" }, test.weight.toFixed(3));
    weight.style.setProperty("--share", `${(100 * Math.max(test.weight, 0)) / heaviest}%`);
    line.cells = html("div", { class: "cells", onclick: ({ clientX }) => {
      const { left, width } = line.cells.getBoundingClientRect();
      this.choose(row, Math.floor((this.columns.length * Math.max(clientX - left, 0)) / width));
    } });
    return html("div", { class: "line", role: "row", "aria-rowindex": row + 2 },
      html("div", { class: `label ${test.kind}`, role: "rowheader", title: test.id,
        onclick: () => this.showTest(test) },
        html("span", { class: "name" }, test.name), badge(test.kind), weight),
      line.cells);
  }

  cell(mark) {
    const outcome = report.outcomes[mark];
    CELLS[mark] ??= html("i", { class: outcome, role: "gridcell", title: outcome }, GLYPHS[mark]);
    return CELLS[mark].cloneNode(true);
  }

  fillLine(row) {
    const { cells, index } = this.lines[row];
    const marks = this.columns.map(({ candidate }) => candidate.marks[index]);
    if (this.settings.compact) cells.style.background = stripes(marks);
    else if (!cells.firstChild) cells.append(...marks.map((mark) => this.cell(mark)));
  }

  move(event) {
    const isEnter = event.key === "Enter" && event.target === this.grid;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (!(event.key in ARROWS || isEnter) || !this.lines.length) return;
    event.preventDefault();
    const [down, right] = (this.chosen && ARROWS[event.key]) || [0, 0];
    const { row, column } = this.chosen ?? { row: 0, column: 0 };
    if (this.lines[row + down] && this.columns[column + right]) {
      this.choose(row + down, column + right);
    }
    if (isEnter) this.panel.focus();
  }

  // Select the cell that best shows what the test's verdict is about.
  showTest(test, name = test.failure_on) {
    if (!this.lines.some((line) => line.test === test)) {
      Object.assign(this.settings, { verdict: "", name: "" });
      this.element.querySelectorAll("select, [type=search]").forEach((box) => (box.value = ""));
      this.draw();
    }
    const { group } = this.target.candidates.find((c) => c.name === name) ?? {};
    const exact = this.columns.findIndex(({ candidate }) => candidate.name === name);
    const alike = this.columns.findIndex(({ candidate }) => candidate.group === group);
    const row = this.lines.findIndex((line) => line.test === test);
    this.choose(row, exact >= 0 ? exact : Math.max(alike, 0));
  }

  choose(row, column) {
    const { test, index, cells } = this.lines[row];
    this.chosen = { row, column };
    this.cursor.style.setProperty("--column", column);
    cells.parentNode.append(this.cursor);
    const { candidate } = this.columns[column];
    this.show(cellPanel(this.target, test, index, candidate), { test: test.id, candidate: candidate.name });
    this.cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  showCandidate(candidate) {
    this.show(candidatePanel(candidate), { candidate: candidate.name });
  }

  show(content, place) {
    this.panel.replaceChildren(html("div", {}, content));
    this.panel.scrollTo(0, 0);
    history.replaceState(history.state, "", address({ target: this.target.id, ...place }));
  }
}
