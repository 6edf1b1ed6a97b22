// Every element is made here, and strings only ever become text nodes.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Control characters could hide text or reorder it.
const visible = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

const code = (text) => html("code", {}, text);
// Code and quoted values get the font in which each space can be told. No character is dropped.
const prose = (text) =>
  text.split(/(`[^`]+`|\B'[^']*'\B)/).map((part, i) => (i % 2 ? code(part) : part));
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const figure = (number) => (number == null ? "–" : number.toFixed(2));
const clipped = (text, width) => (text.length > width ? `${text.slice(0, width - 1)}…` : text);
const badge = (word, text = word) => html("span", { class: `badge ${word}` }, text);
const remarks = (texts, kind) => texts.map((text) => html("p", { class: kind }, prose(text)));

const some = (names, most = 4) =>
  names.length <= most
    ? names.join(", ")
    : `${names.slice(0, most - 1).join(", ")} and ${names.length - most + 1} more`;

const section = (title, ...children) => html("section", {}, html("h2", {}, title), children);

const table = (headings, rows) =>
  html("div", { class: "list" },
    html("table", {},
      html("thead", {}, html("tr", {}, headings.map((text) => html("th", {}, text)))),
      html("tbody", {}, rows.map((row) => html("tr", {}, row.map((c) => html("td", {}, c)))))));

const SIGNS = { "+": "ins", "-": "del" };
const diffOf = (lines) =>
  html("pre", { class: "diff" }, lines.map((line) => html(SIGNS[line[0]] ?? "span", {}, line)));

function commandLine(label, text) {
  const shown = code(text);
  const copy = ({ target: button }) => {
    // Where the clipboard is refused, the selection is there to copy by hand.
    getSelection().selectAllChildren(shown);
    navigator.clipboard?.writeText(text).then(() => (button.textContent = "Copied"), () => {});
  };
  return html("div", { class: "command" },
    html("span", {}, label), shown, html("button", { onclick: copy }, "Copy"));
}

const commandLines = (commands) =>
  Object.entries(commands).map(([label, text]) => commandLine(label, text));

// Where the reader is stands in the address, so that it can be reloaded and shared.
const address = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, v]) => v))}`;
const link = (place, ...children) => html("a", { href: address(place) }, children);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
