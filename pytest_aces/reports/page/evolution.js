// The lineage of an evolution, and the belief in each candidate and test over its generations.

const CURVES = { width: 520, height: 230, left: 36, right: 110, top: 10, bottom: 36 };
const NODE = { width: 130, height: 34, across: 175, down: 46, top: 24 };

function evolutionSection({ best, stop_reason, candidates, tests }) {
  const ancestors = ancestorsOf(best, candidates);
  return section("Evolution",
    html("p", {}, best && ["It ended with ", code(best), ". "], `Why it stopped: ${stop_reason}`),
    html("figure", {},
      html("figcaption", {}, "Lineage. Thick lines lead to the result; dashed boxes were dropped."),
      html("div", { class: "list" }, lineage(candidates, ancestors))),
    html("div", { class: "curves" },
      curves("Belief that each candidate is right", candidates, (name) => name === best),
      tests.length > 0 && curves("Belief that each test is right", tests, () => false)));
}

function ancestorsOf(name, members) {
  const found = new Set([name]);
  for (const each of found) {
    members.find((member) => member.name === each)?.parents.forEach((parent) => found.add(parent));
  }
  return found;
}

function lineage(members, ancestors) {
  const generations = [...groupBy(members, (member) => member.generation)];
  generations.sort(([a], [b]) => a - b);
  const places = new Map(generations.flatMap(([, born], x) =>
    born.map((member, y) => [member.name, [2 + x * NODE.across, NODE.top + y * NODE.down]])));
  const edge = (parent, child) => {
    const [[x1, y1], [x2, y2]] = [places.get(parent), places.get(child)];
    const [half, gap] = [NODE.height / 2, NODE.across - NODE.width];
    // An edge that skips a generation runs between that generation's boxes.
    const lane = y1 + (NODE.height + NODE.down) / 2;
    const detour = x2 - x1 > NODE.across ? `L${x1 + NODE.across - 8},${lane} H${x2 - gap}` : "";
    return svg("path", {
      class: ancestors.has(child) && "chosen",
      d: `M${x1 + NODE.width},${y1 + half} ${detour} L${x2},${y2 + half}`,
    });
  };
  const node = ({ name, operator, parents, beliefs }) =>
    svg("g", { transform: `translate(${places.get(name)})` },
      svg("title", {}, `${name}: ${operator}`, parents.length > 0 && ` of ${parents.join(", ")}`),
      svg("rect", { width: NODE.width, height: NODE.height, rx: 4,
        class: ancestors.has(name) ? "chosen" : beliefs.at(-1) == null && "dropped" }),
      svg("text", { x: 6, y: 14 }, clipped(name, 18)),
      svg("text", { x: 6, y: 28, class: "quiet" }, clipped(operator, 18)));
  return svg("svg", {
    class: "lineage",
    width: generations.length * NODE.across,
    height: NODE.top + NODE.down * Math.max(0, ...generations.map(([, born]) => born.length)),
  },
    generations.map(([number], x) =>
      svg("text", { x: 2 + x * NODE.across, y: 14, class: "quiet" }, `generation ${number}`)),
    members.map(({ name, parents }) =>
      parents.filter((parent) => places.has(parent)).map((parent) => edge(parent, name))),
    members.map(node));
}

function curves(title, members, isChosen) {
  const { width, height, left, right, top, bottom } = CURVES;
  const last = Math.max(1, ...members.map((member) => member.beliefs.length - 1));
  const x = (generation) => left + ((width - left - right) * generation) / last;
  const y = (belief) => top + (height - top - bottom) * (1 - belief);
  const curve = ({ name, beliefs }) => {
    const points = beliefs.flatMap((belief, at) => (belief == null ? [] : [[x(at), y(belief)]]));
    if (!points.length) return null;
    const [endX, endY] = points.at(-1);
    return svg("g", { class: isChosen(name) ? "curve chosen" : "curve" },
      svg("title", {}, name),
      svg("polyline", { points: points.join(" ") }),
      svg("circle", { cx: endX, cy: endY, r: 3 }),
      svg("text", { x: endX + 7, y: endY + 4 }, clipped(name.split("::").at(-1), 16)));
  };
  const ticks = [...Array(last + 1).keys()].filter((at) => at % Math.ceil(last / 10) === 0);
  return html("figure", {},
    html("figcaption", {}, `${title}. Point at a line for its name.`),
    svg("svg", { viewBox: `0 0 ${width} ${height}` },
      [0, 0.5, 1].map((belief) => [
        svg("line", { x1: left, x2: x(last), y1: y(belief), y2: y(belief) }),
        svg("text", { x: 8, y: y(belief) + 4, class: "quiet" }, belief.toFixed(1)),
      ]),
      ticks.map((at) => svg("text", { x: x(at) - 3, y: y(0) + 16, class: "quiet" }, at)),
      svg("text", { x: x(last / 2) - 30, y: height - 4, class: "quiet" }, "generation"),
      [...members].sort((a, b) => isChosen(a.name) - isChosen(b.name)).map(curve)));
}
