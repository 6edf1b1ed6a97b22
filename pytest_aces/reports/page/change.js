// The change: a list of its files, and each as a diff with the findings below their lines.

const fileName = ({ path, origin }) => [origin && [code(origin), " → "], code(path)];

function fileSection(file) {
  const { path, lines, items } = file;
  const rows = lines.map(({ sign, text, number, is_marked, findings }) => [
    html(SIGNS[sign] ?? "div", { class: `code${is_marked ? " marked" : ""}` },
      html("span", { class: "number" }, sign === "@" ? "⋯" : `${number}`),
      sign !== "@" && `${sign} ${text}`),
    findings.map((i) => html("div", { class: "remark" }, card(report.items[items[i]], { view: "change" }))),
  ]);
  return html("details", { class: "file", open: items.length > 0 || lines.length < 200 },
    html("summary", { id: `file-${path}` }, fileName(file), items.length > 0 && ` ${count(items.length, "finding")}`),
    rows);
}

function fileList() {
  const rows = report.files.map((file) => {
    const { path, lines, items, unjudged } = file;
    const [added, removed] = [..."+-"].map((sign) => lines.filter((line) => line.sign === sign).length);
    const kinds = groupBy(items, (i) => report.items[i].kind);
    return [
      lines.length ? link({ view: "change", item: `file-${path}` }, fileName(file)) : fileName(file),
      added + removed > 0 && html("span", { class: "size" }, `+${added} -${removed}`),
      [[...kinds].map(([kind, all]) => [badge(kind, `${all.length} ${kind}`), " "]),
        unjudged && html("span", { class: "quiet" }, `Not judged. ${unjudged}`)],
    ];
  });
  return table(["file", "lines", "findings"], rows);
}

// Go on from the chosen finding while it is in sight, and otherwise from where the reader is.
function step(by) {
  const all = [...main.querySelectorAll(".remark .card")];
  const box = (node) => node.getBoundingClientRect();
  const chosen = all.findIndex((node) => node.matches(".chosen") && box(node).bottom > 0 && box(node).top < innerHeight);
  const above = all.filter((node) => box(node).top < 0).length;
  const next = chosen >= 0 ? chosen + by : above + Math.min(by, 0);
  location.replace(address({ view: "change", item: all.at(next % all.length).id }));
}

const changeView = () => [
  html("h1", {}, "The change"),
  html("p", {}, html("strong", {}, report.headline), " ", report.summary.join(" ")),
  fileList(),
  report.files.some((file) => file.items.length) && html("div", { class: "controls steps" },
    html("button", { onclick: () => step(-1) }, "Previous finding"),
    html("button", { onclick: () => step(1) }, "Next finding")),
  report.files.filter((file) => file.lines.length).map(fileSection),
  glossary(["gate", "mutant"], report.items.map((item) => item.kind)),
];
