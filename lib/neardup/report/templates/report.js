"use strict";
(() => {
  const AT_ONCE = 10;
  const MOST_HIGHLIGHTS = 2000;
  const byId = (id) => document.getElementById(id);
  const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
  const textsOf = (selector, within) => all(selector, within).map((part) => part.textContent);
  const number = (count) => count.toLocaleString("en-US");
  const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

  /** A word is found inside a longer one, as scripts without spaces need. A number is not. */
  function pattern(word, flags) {
    const escaped = word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
    return new RegExp(`${/^\d/.test(word) ? "(?<!\\d)" : ""}${escaped}${/\d$/.test(word) ? "(?!\\d)" : ""}`, flags);
  }

  // An item is what a list shows or hides as one. Those of the lookup get an element only when they are shown.
  const itemOf = (element) => ({
    element,
    ids: textsOf(".id", element),
    read: () => textsOf(".id, .text", element).join(" "),
  });
  const lookup = byId("lookup");
  const lookedUp = JSON.parse(lookup?.dataset.rows ?? "[]").map((row) => ({
    row,
    ids: [row[0]],
    read: () => `${row[0]} ${row[4]}`,
  }));
  const lists = all(".list").map((section) => ({
    section,
    items: section === lookup ? lookedUp : all(".item", section).map(itemOf),
  }));
  const columns = all("#histogram .column");
  const details = all("details");
  let asWords = false;

  function card([id, keep, keeper, score, text]) {
    const element = lookup.querySelector("template").content.firstElementChild.cloneNode(true);
    element.querySelector(keep ? ".dropped" : ".kept").remove();
    element.querySelector(".id").textContent = id;
    element.querySelector(".text").textContent = text;
    element.querySelector(".score b").textContent = score;
    element.querySelector(".score bdi").textContent = keeper;
    if (score === null) element.querySelector(".score").remove();
    return element;
  }

  /** What was asked for: a row by its id if the page has it, or else words in any order. */
  function question() {
    const query = byId("search").value.trim();
    const isHeld = lists.some(({ items }) => items.some(({ ids }) => ids.includes(query)));
    const isId = isHeld && !asWords;
    const words = isId ? [] : query.split(/\s+/).filter(Boolean);
    const patterns = words.map((word) => pattern(plain(word)));
    const fits = (item) =>
      isId ? item.ids.includes(query) : patterns.every((each) => each.test((item.plain ??= plain(item.read()))));
    const touches = (element) =>
      isId ? textsOf(".id", element).includes(query) : patterns.some((each) => each.test(plain(itemOf(element).read())));
    return { query, isHeld, isId, words, fits, touches };
  }

  function slide() {
    const step = Number(byId("limit").value);
    const reaching = columns.slice(step).reduce((sum, column) => sum + Number(column.dataset.count), 0);
    byId("limit-value").textContent = columns[step].dataset.value;
    byId("limit").setAttribute("aria-valuetext", columns[step].dataset.value);
    byId("reaching").textContent = number(reaching);
    columns.forEach((column, place) => column.classList.toggle("short", place < step));
    return step;
  }

  function show(list, found) {
    const shown = new Set(found.slice(0, list.room));
    if (list.section === lookup) lookup.querySelector(".rows").replaceChildren(...[...shown].map(({ row }) => card(row)));
    else for (const item of list.items) item.element.hidden = !shown.has(item);
    const more = list.section.querySelector(".more");
    more.hidden = found.length > 0 && found.length <= list.room;
    more.firstElementChild.textContent = `Showing ${number(shown.size)} of ${number(found.length)} on this page.`;
    more.lastElementChild.hidden = !found.length;
  }

  /** The looked-up rows that no list above shows. A dropped row that was asked for by id brings its keeper. */
  function unlisted({ isId }, found, listed) {
    const rest = found.filter(({ row }) => !listed.has(row[0]));
    const keepers = new Set(isId ? rest.map(({ row }) => row[2]) : []);
    return [...lookedUp.filter(({ row }) => row[1] && keepers.has(row[0])), ...rest];
  }

  function verdictOf(query) {
    const { measure, match } = lookup?.dataset ?? {};
    const rows = lookedUp.filter(({ row }) => row[0] === query).slice(0, AT_ONCE);
    const sentences = rows.map(({ row: [id, keep, keeper, score] }) => {
      if (match === undefined) return `Row ${id} is ${keep ? "kept" : `dropped for row ${keeper}, at ${measure} ${score}`}.`;
      return keep ? `Reference row ${id} is matched.` : `Row ${id} matches reference row ${keeper}, at ${measure} ${score}.`;
    });
    return sentences.join(" ") || `What this page holds of row ${query} is below.`;
  }

  function update() {
    const asked = question();
    const step = byId("limit") ? slide() : 0;
    const listed = new Set();
    let count = 0;
    for (const list of lists) {
      // A search looks past the slider.
      let found = asked.query
        ? list.items.filter(asked.fits)
        : list.items.filter(({ element }) => element && !(Number(element.dataset.step) < step));
      if (list.section === lookup) found = unlisted(asked, found, listed);
      else if (asked.query) for (const item of found) item.ids.forEach((id) => listed.add(id));
      show(list, found);
      list.section.hidden = !found.length && (Boolean(asked.query) || list.section === lookup);
      count += found.length;
    }
    document.body.classList.toggle("searching", Boolean(asked.query));
    reveal(asked);
    answer(asked, count);
  }

  /** Open what holds the words, and mark them. */
  function reveal({ query, words, touches }) {
    for (const row of all(".cluster:not([hidden]) .row")) row.hidden = Boolean(query) && !touches(row);
    for (const fold of query ? all(".item:not([hidden]):is(details), .item:not([hidden]) details") : []) {
      fold.open = touches(fold);
    }
    const ranges = [];
    for (const text of words.length ? all(".item:not([hidden]) :is(.text, .id)") : []) {
      const walker = document.createTreeWalker(text, NodeFilter.SHOW_TEXT);
      for (let node; (node = walker.nextNode()) && ranges.length < MOST_HIGHLIGHTS; ) {
        for (const { 0: word, index } of words.flatMap((each) => [...node.data.matchAll(pattern(each, "gi"))])) {
          const ends = { startContainer: node, startOffset: index, endContainer: node, endOffset: index + word.length };
          ranges.push(new StaticRange(ends));
        }
      }
    }
    CSS.highlights?.set("found", new Highlight(...ranges.slice(0, MOST_HIGHLIGHTS)));
  }

  function answer({ query, isHeld, isId, words }, count) {
    byId("answer").hidden = !query;
    byId("is-id").hidden = !isId;
    byId("verdict").textContent = isId ? verdictOf(query) : "";
    byId("no-id").hidden = isHeld || (words.length > 1 && count > 0);
    byId("how").hidden = !isId && byId("no-id").hidden;
    byId("word-count").hidden = isId;
    byId("word-count").textContent = count
      ? `${number(count)} ${count > 1 ? "entries" : "entry"} below ${count > 1 ? "hold" : "holds"} ${words.length > 1 ? "all these words" : "it as a word"}.`
      : `No text on this page holds ${words.length > 1 ? "all these words" : "it"}.`;
    for (const place of all(".query")) place.textContent = query;
    const output = byId("explain").dataset.output;
    const quoted = /^[\w@%+=:,./-]+$/.test(query) ? query : `'${query.replaceAll("'", "'\\''")}'`;
    byId("explain").textContent = output
      ? `neardup explain ${output} ${query.startsWith("-") ? "-- " : ""}${quoted}`
      : `result.explain(${JSON.stringify(query)})`;
  }

  function restart() {
    for (const list of lists) list.room = Number(list.section.dataset.room ?? AT_ONCE);
    update();
  }

  // The controls stay in view, and the list under them starts again.
  const backTo = (element) => element.getBoundingClientRect().top < 0 && element.scrollIntoView();
  byId("search").addEventListener("input", () => {
    asWords = false;
    for (const fold of details) fold.open = false;
    restart();
    backTo(document.body);
  });
  byId("limit")?.addEventListener("input", () => {
    restart();
    backTo(byId("weakest"));
  });
  byId("as-words").addEventListener("click", () => {
    asWords = true;
    restart();
  });
  for (const list of lists) {
    list.section.querySelector(".more button").addEventListener("click", () => {
      list.room += 2 * AT_ONCE;
      update();
    });
  }
  // In a notebook's frame, following a link would load the notebook there.
  for (const link of all("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      byId("search").value = "";
      update();
      byId(link.getAttribute("href").slice(1)).scrollIntoView();
    });
  }
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = all(".cluster:not([open])");
    for (const cluster of closed) cluster.open = true;
  });
  addEventListener("afterprint", () => closed.forEach((cluster) => (cluster.open = false)));

  for (const control of all("#finder, #controls")) control.hidden = false;
  restart();
})();
