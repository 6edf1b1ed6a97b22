// What the words on the page mean.

const WORDS = {
  candidate: "One implementation of a function. The code on disk is called current.",
  patch: "One attempt at the task: a branch, a worktree or a diff file.",
  anchor: "A test that is trusted, because it is one of your own. Candidates rank first by how many anchors they pass.",
  "generated test": "A test that is not trusted. Each gets a verdict.",
  group: "Candidates that behave alike on everything that was run.",
  weight: "How well a test tells good candidates from bad ones. It is 0 if all pass or all fail, so 0 does not mean that the test is wrong.",
  AUC: "How often a candidate that passes the test is ranked above one that fails it, by the other tests alone. 1 is full agreement with them, and 0.5 is chance.",
  gate: "The kinds of finding that fail the run. The others are only shown.",
  mutant: "A small fault that is put into the code on purpose, to see whether a test notices.",
};

const term = (word, text = word) => html("abbr", { title: WORDS[word] }, text);

const glossary = (words, kinds) =>
  section("Words on this page",
    html("dl", {},
      [...words.map((word) => [word, WORDS[word]]),
        ...Object.entries(report.meanings).filter(([kind]) => kinds.includes(kind))]
        .map(([word, meaning]) => [html("dt", {}, word), html("dd", {}, meaning)])),
    html("p", { class: "quiet" },
      "Each kind of finding has an example and a remedy in ", code(report.guide), " of pytest-aces."));
